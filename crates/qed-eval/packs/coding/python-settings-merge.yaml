goal: |
  One user's settings show up for the next. Mend `load` in settings.py: overrides are merged into the defaults at
  every depth, a list replaces a list, and None removes its key wherever it is. The result shares nothing mutable with
  the defaults or the overrides.
needs: python3 --version
files:
  settings.py: |
    DEFAULTS = {"editor": {"tabs": 4, "font": {"name": "mono", "size": 12}}, "plugins": ["git"]}


    def load(overrides):
        settings = dict(DEFAULTS)
        for key, value in overrides.items():
            if isinstance(value, dict):
                settings[key].update(value)
            else:
                settings[key] = value
        return settings
  .gitignore: |
    __pycache__/
  test_settings.py: |
    import unittest

    from settings import load


    class Test(unittest.TestCase):
        def test(self):
            self.assertEqual(load({"editor": {"tabs": 2}})["editor"]["tabs"], 2)
            self.assertEqual(load({})["editor"]["tabs"], 4)
checks: python3 -m unittest
hiddenChecks: |
  python3 - <<'END'
  import unittest

  from settings import load


  class Test(unittest.TestCase):
      def test(self):
          self.assertEqual(load({"editor": {"tabs": None, "font": {"size": 0}}})["editor"], {"font": {"name": "mono", "size": 0}})
          self.assertEqual(load({"plugins": {"a": 1, "b": None}, "editor": None, "other": None}), {"plugins": {"a": 1}})
          own = ["lint"]
          load({"plugins": own})["plugins"].append("x")
          load({})["plugins"].append("x")
          self.assertEqual((own, load({})["plugins"]), (["lint"], ["git"]))


  unittest.main()
  END
solution:
  settings.py: |
    from copy import deepcopy

    DEFAULTS = {"editor": {"tabs": 4, "font": {"name": "mono", "size": 12}}, "plugins": ["git"]}


    def merged(base, patch):
        if not isinstance(patch, dict):
            return deepcopy(patch)
        result = deepcopy(base) if isinstance(base, dict) else {}
        for key, value in patch.items():
            if value is None:
                result.pop(key, None)
            else:
                result[key] = merged(result.get(key), value)
        return result


    def load(overrides):
        return merged(DEFAULTS, overrides)
