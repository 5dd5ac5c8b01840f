goal: |
  A customer who subscribed on 31 January crashes the billing run. A monthly bill falls on the day of the month on
  which the subscription began, or on the last day of a month that has no such day. `add_months` must also work
  backwards.
needs: python3 --version
files:
  billing.py: |
    from dates import add_months


    def due_dates(start, count):
        dates = [start]
        while len(dates) < count:
            dates.append(add_months(dates[-1], 1))
        return dates[:count]
  dates.py: |
    def add_months(day, months):
        month = day.month + months
        return day.replace(year=day.year + month // 12, month=month % 12)
  .gitignore: |
    __pycache__/
  test_billing.py: |
    import unittest

    from datetime import date

    from billing import due_dates
    from dates import add_months


    class Test(unittest.TestCase):
        def test(self):
            self.assertEqual(add_months(date(2023, 1, 31), 1), date(2023, 2, 28))
            self.assertEqual(due_dates(date(2023, 1, 5), 2), [date(2023, 1, 5), date(2023, 2, 5)])
checks: python3 -m unittest
hiddenChecks: |
  python3 - <<'END'
  import unittest

  from datetime import date

  from billing import due_dates
  from dates import add_months


  class Test(unittest.TestCase):
      def test(self):
          self.assertEqual([it.day for it in due_dates(date(2023, 11, 30), 5)], [30, 30, 30, 29, 30])
          self.assertEqual(add_months(date(2023, 11, 15), 1), date(2023, 12, 15))
          self.assertEqual(add_months(date(2024, 3, 31), -13), date(2023, 2, 28))
          self.assertEqual(due_dates(date(2024, 1, 1), 0), [])


  unittest.main()
  END
solution:
  billing.py: |
    from dates import add_months


    def due_dates(start, count):
        return [add_months(start, months) for months in range(count)]
  dates.py: |
    from calendar import monthrange


    def add_months(day, months):
        year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
        return day.replace(year=year, month=month + 1, day=min(day.day, monthrange(year, month + 1)[1]))
