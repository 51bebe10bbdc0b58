from compat.tables.csv_writer import csv_cell as csv_cell  # MOVED
