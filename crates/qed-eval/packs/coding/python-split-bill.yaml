goal: |
  `allocate` in money.py loses cents. The shares must add up to the total exactly, however large. Each is first
  rounded down, and the cents left go one each to the largest remainders, the earlier share winning a tie. A refund (a
  negative total) is split like the same charge, negated. Weights that add up to zero raise ValueError.
needs: python3 --version
files:
  money.py: |
    def allocate(cents, weights):
        """Splits a whole number of cents in proportion to whole, non-negative weights."""
        return [round(cents * weight / sum(weights)) for weight in weights]
  .gitignore: |
    __pycache__/
  test_money.py: |
    import unittest

    from money import allocate


    class Test(unittest.TestCase):
        def test(self):
            self.assertEqual(allocate(100, [1, 1, 1]), [34, 33, 33])
checks: python3 -m unittest
hiddenChecks: |
  python3 - <<'END'
  import unittest

  from money import allocate


  class Test(unittest.TestCase):
      def test(self):
          self.assertEqual(allocate(10, [1, 2, 4]), [1, 3, 6])
          self.assertEqual(allocate(-100, [1, 1, 1]), [-34, -33, -33])
          self.assertEqual(allocate(1, [0, 1, 1]), [0, 1, 0])
          self.assertEqual(allocate(10**20 + 1, [1, 1]), [5 * 10**19 + 1, 5 * 10**19])
          self.assertRaises(ValueError, allocate, 5, [0, 0])
          self.assertRaises(ValueError, allocate, 5, [])


  unittest.main()
  END
solution:
  money.py: |
    def allocate(cents, weights):
        """Splits a whole number of cents in proportion to whole, non-negative weights."""
        whole = sum(weights)
        if whole == 0:
            raise ValueError("the weights add up to zero")
        if cents < 0:
            return [-share for share in allocate(-cents, weights)]
        shares = [cents * weight // whole for weight in weights]
        by_remainder = sorted(range(len(weights)), key=lambda i: -(cents * weights[i] % whole))
        for i in by_remainder[: cents - sum(shares)]:
            shares[i] += 1
        return shares
