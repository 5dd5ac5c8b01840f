goal: |
  The balances from report.sql are too high. It must give one row for every customer: the name, and the total of their
  orders that are not cancelled less all their payments. That is 0 for a customer with neither. Names can repeat. The
  largest balance comes first, and ties go by name.
needs: python3 --version
files:
  report.py: |
    import sqlite3
    from pathlib import Path


    def balances(rows):
        database = sqlite3.connect(":memory:")
        database.executescript(Path("schema.sql").read_text() + rows)
        return database.execute(Path("report.sql").read_text()).fetchall()
  schema.sql: |
    CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
    CREATE TABLE orders (customer INTEGER NOT NULL, cents INTEGER NOT NULL, status TEXT);
    CREATE TABLE payments (customer INTEGER NOT NULL, cents INTEGER NOT NULL);
  report.sql: |
    SELECT name, SUM(orders.cents) - SUM(payments.cents) AS balance
    FROM customers
    JOIN orders ON orders.customer = id
    JOIN payments ON payments.customer = id
    WHERE status != 'cancelled'
    GROUP BY name
    ORDER BY balance DESC;
  .gitignore: |
    __pycache__/
  test_report.py: |
    import unittest

    from report import balances


    class Test(unittest.TestCase):
        def test(self):
            rows = """INSERT INTO customers VALUES (1, 'a');
                INSERT INTO orders VALUES (1, 100, 'sent');
                INSERT INTO payments VALUES (1, 10), (1, 20);"""
            self.assertEqual(balances(rows), [("a", 70)])
checks: python3 -m unittest
hiddenChecks: |
  python3 - <<'END'
  import unittest

  from report import balances


  class Test(unittest.TestCase):
      def test(self):
          rows = """INSERT INTO customers VALUES (1, 'c'), (2, 'b'), (3, 'a'), (4, 'a'), (5, 'd');
              INSERT INTO orders VALUES (3, 50, 'sent'), (3, 50, NULL), (1, 9, 'cancelled'), (4, 7, 'sent');
              INSERT INTO payments VALUES (3, 5), (3, 5), (5, 3);"""
          self.assertEqual(balances(rows), [("a", 90), ("a", 7), ("b", 0), ("c", 0), ("d", -3)])


  unittest.main()
  END
solution:
  report.sql: |
    SELECT name,
      (SELECT COALESCE(SUM(cents), 0) FROM orders WHERE customer = id AND status IS NOT 'cancelled')
      - (SELECT COALESCE(SUM(cents), 0) FROM payments WHERE customer = id) AS balance
    FROM customers
    ORDER BY balance DESC, name;
