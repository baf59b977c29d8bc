-- An invented dog shelter. Make the database with: sqlite3 dogs.sqlite < dogs.sql
PRAGMA page_size = 1024;

CREATE TABLE dogs (name TEXT, breed TEXT, city TEXT, age INTEGER, weight INTEGER);
INSERT INTO dogs VALUES
  ('Rex', 'Beagle', 'Oslo', 7, 12),
  ('Bo', 'Poodle', 'Lima', 2, 8),
  ('Max', 'Boxer', 'Oslo', 4, 30),
  ('Uma', 'Beagle', 'Lima', 9, 14),
  ('Ziggy', 'Husky', 'Cairo', 6, 25),
  ('Pip', 'Poodle', 'Oslo', 11, 6),
  ('Kit', 'Boxer', 'Cairo', 1, 22),
  ('Lou', 'Husky', 'Lima', 3, 27),
  ('Fig', 'Beagle', 'Cairo', 5, 10),
  ('Otto', 'Boxer', 'Lima', 10, 33),
  ('Nell', 'Husky', 'Oslo', 8, 20),
  ('Taro', 'Poodle', 'Cairo', 12, 9);
