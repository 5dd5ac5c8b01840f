goal: |
  `order` in build.py takes a dict from each target to its dependencies, and lists a target twice when two others need
  it. Each must appear once, after all that it needs. Whenever several are ready, the first by name goes next. A
  dependency need not be a key. A cycle raises ValueError, and a chain of 5,000 targets must work.
needs: python3 --version
files:
  build.py: |
    def order(graph):
        done = []

        def visit(target):
            for dependency in graph[target]:
                visit(dependency)
            done.append(target)

        for target in graph:
            visit(target)
        return done
  .gitignore: |
    __pycache__/
  test_build.py: |
    import unittest

    from build import order


    class Test(unittest.TestCase):
        def test(self):
            self.assertEqual(order({"app": ["lib"], "docs": ["lib"], "lib": []}), ["lib", "app", "docs"])
checks: python3 -m unittest
hiddenChecks: |
  python3 - <<'END'
  import unittest

  from build import order


  class Test(unittest.TestCase):
      def test(self):
          self.assertEqual(order({"a": ["z"], "b": [], "c": ["b", "b"]}), ["b", "c", "z", "a"])
          self.assertRaises(ValueError, order, {"a": ["b"], "b": ["a"], "c": []})
          self.assertRaises(ValueError, order, {"a": ["a"]})
          chain = {f"t{n}": [f"t{n + 1}"] for n in range(5000)}
          self.assertEqual(order(chain), [f"t{n}" for n in range(5000, -1, -1)])


  unittest.main()
  END
solution:
  build.py: |
    import heapq
    from graphlib import TopologicalSorter


    def order(graph):
        sorter, ready, done = TopologicalSorter(graph), [], []
        sorter.prepare()
        while sorter.is_active():
            for target in sorter.get_ready():
                heapq.heappush(ready, target)
            done.append(heapq.heappop(ready))
            sorter.done(done[-1])
        return done
