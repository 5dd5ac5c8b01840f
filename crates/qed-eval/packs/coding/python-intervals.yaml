goal: |
  `merge` in intervals.py loses bookings. It takes half-open `(start, end)` pairs in any order, and must return the
  fewest sorted tuples that cover the same time. Pairs that touch are joined, empty ones are dropped, and the caller's
  list stays as it is.
needs: python3 --version
files:
  intervals.py: |
    def merge(bookings):
        bookings.sort()
        merged = []
        for start, end in bookings:
            if merged and start < merged[-1][1]:
                merged[-1] = (merged[-1][0], end)
            else:
                merged.append((start, end))
        return merged
  .gitignore: |
    __pycache__/
  test_intervals.py: |
    import unittest

    from intervals import merge


    class Test(unittest.TestCase):
        def test(self):
            self.assertEqual(merge([(1, 10), (2, 3)]), [(1, 10)])
checks: python3 -m unittest
hiddenChecks: |
  python3 - <<'END'
  import unittest

  from intervals import merge


  class Test(unittest.TestCase):
      def test(self):
          given = [(7, 9), (5, 5), (1, 2), (2, 4), (7, 8)]
          self.assertEqual(merge(given), [(1, 4), (7, 9)])
          self.assertEqual(given[0], (7, 9))
          self.assertEqual(merge([]), [])
          self.assertEqual(merge([(0, 9), (1, 2), (3, 4), (8, 12)]), [(0, 12)])


  unittest.main()
  END
solution:
  intervals.py: |
    def merge(bookings):
        merged = []
        for start, end in sorted(bookings):
            if start == end:
                continue
            if merged and start <= merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            else:
                merged.append((start, end))
        return merged
