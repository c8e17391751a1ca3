- task: |-
    CREATE TABLE books (title TEXT, author TEXT, genre TEXT, pages INTEGER, rating REAL, published DATE);

    Question: Which genre has the fewest books?
  turns:
  - action: sql("SELECT genre FROM books GROUP BY genre ORDER BY COUNT(*) ASC LIMIT 1")
- task: |-
    CREATE TABLE trips (driver TEXT, city TEXT, km REAL, fare REAL, date DATE);

    Question: Which city appears most often?
  turns:
  - action: sql("SELECT city FROM trips GROUP BY city ORDER BY COUNT(*) DESC LIMIT 1")
- task: |-
    CREATE TABLE books (title TEXT, author TEXT, genre TEXT, pages INTEGER, rating REAL, published DATE);

    Question: Which author has the lowest average rating?
  turns:
  - action: sql("SELECT author FROM books GROUP BY author ORDER BY AVG(rating) ASC LIMIT 1")
- task: |-
    CREATE TABLE trips (driver TEXT, city TEXT, km REAL, fare REAL, date DATE);

    Question: Which driver has the largest total fare?
  turns:
  - action: sql("SELECT driver FROM trips GROUP BY driver ORDER BY SUM(fare) DESC LIMIT 1")
- task: |-
    CREATE TABLE books (title TEXT, author TEXT, genre TEXT, pages INTEGER, rating REAL, published DATE);

    Question: Name the title with the highest rating.
  turns:
  - action: sql("SELECT title FROM books ORDER BY rating DESC LIMIT 1")
- task: |-
    CREATE TABLE trips (driver TEXT, city TEXT, km REAL, fare REAL, date DATE);

    Question: When did Mei drive her smallest km?
  turns:
  - action: sql("SELECT date FROM trips WHERE driver = 'Mei' ORDER BY km ASC LIMIT 1")
- task: |-
    CREATE TABLE trips (driver TEXT, city TEXT, km REAL, fare REAL, date DATE);

    Question: Which year had the most km in total?
  turns:
  - action: sql("SELECT year(date) FROM trips GROUP BY year(date) ORDER BY SUM(km) DESC LIMIT 1")
- task: |-
    CREATE TABLE trips (driver TEXT, city TEXT, km REAL, fare REAL, date DATE);

    Question: What is the average fare in May 2021?
  turns:
  - action: sql("SELECT AVG(fare) FROM trips WHERE year(date) = 2021 AND month(date) = 5")
- task: |-
    CREATE TABLE books (title TEXT, author TEXT, genre TEXT, pages INTEGER, rating REAL, published DATE);

    Question: What is the median number of pages?
  turns:
  - action: sql("SELECT median(pages) FROM books")
- task: |-
    CREATE TABLE books (title TEXT, author TEXT, genre TEXT, pages INTEGER, rating REAL, published DATE);

    Question: What percentage or share of the books are poetry?
  turns:
  - action: sql("SELECT 100.0 * count_if(genre = 'poetry') / COUNT(*) FROM books")
- task: |-
    CREATE TABLE books (title TEXT, author TEXT, genre TEXT, pages INTEGER, rating REAL, published DATE);

    Question: Count the distinct, different or unique authors.
  turns:
  - action: sql("SELECT COUNT(DISTINCT author) FROM books")
- task: |-
    CREATE TABLE trips (driver TEXT, city TEXT, km REAL, fare REAL, date DATE);

    Question: Count the rows in Oslo with a fare above 20.
  turns:
  - action: sql("SELECT COUNT(*) FROM trips WHERE city = 'Oslo' AND fare > 20")
- task: |-
    CREATE TABLE books (title TEXT, author TEXT, genre TEXT, pages INTEGER, rating REAL, published DATE);

    Question: What is the maximum rating for the genre crime?
  turns:
  - action: sql("SELECT MAX(rating) FROM books WHERE genre = 'crime'")
- task: |-
    CREATE TABLE books (title TEXT, author TEXT, genre TEXT, pages INTEGER, rating REAL, published DATE);

    Question: Look up the pages value of Emma.
  turns:
  - action: sql("SELECT pages FROM books WHERE title = 'Emma'")
- task: |-
    CREATE TABLE books (title TEXT, author TEXT, genre TEXT, pages INTEGER, rating REAL, published DATE);

    Question: 哪個 genre 的書最少?出現次數最少的是哪个?
  turns:
  - action: sql("SELECT genre FROM books GROUP BY genre ORDER BY COUNT(*) ASC LIMIT 1")
- task: |-
    CREATE TABLE trips (driver TEXT, city TEXT, km REAL, fare REAL, date DATE);

    Question: 哪个 city 出现次数最多?記錄最多的是哪個?
  turns:
  - action: sql("SELECT city FROM trips GROUP BY city ORDER BY COUNT(*) DESC LIMIT 1")
- task: |-
    CREATE TABLE books (title TEXT, author TEXT, genre TEXT, pages INTEGER, rating REAL, published DATE);

    Question: 哪個 author 的平均 rating 最低?
  turns:
  - action: sql("SELECT author FROM books GROUP BY author ORDER BY AVG(rating) ASC LIMIT 1")
- task: |-
    CREATE TABLE trips (driver TEXT, city TEXT, km REAL, fare REAL, date DATE);

    Question: 哪个 driver 的 fare 总和(總和)最大?
  turns:
  - action: sql("SELECT driver FROM trips GROUP BY driver ORDER BY SUM(fare) DESC LIMIT 1")
- task: |-
    CREATE TABLE trips (driver TEXT, city TEXT, km REAL, fare REAL, date DATE);

    Question: 哪一天的 km 最高?
  turns:
  - action: sql("SELECT date FROM trips ORDER BY km DESC LIMIT 1")
- task: |-
    CREATE TABLE books (title TEXT, author TEXT, genre TEXT, pages INTEGER, rating REAL, published DATE);

    Question: pages 最小的是哪一本?
  turns:
  - action: sql("SELECT title FROM books ORDER BY pages ASC LIMIT 1")
- task: |-
    CREATE TABLE books (title TEXT, author TEXT, genre TEXT, pages INTEGER, rating REAL, published DATE);

    Question: author 有幾種不同的值?
  turns:
  - action: sql("SELECT COUNT(DISTINCT author) FROM books")
- task: |-
    CREATE TABLE trips (driver TEXT, city TEXT, km REAL, fare REAL, date DATE);

    Question: city 是 Oslo 且 fare 大于 20 的记录有多少条?
  turns:
  - action: sql("SELECT COUNT(*) FROM trips WHERE city = 'Oslo' AND fare > 20")
- task: |-
    CREATE TABLE books (title TEXT, author TEXT, genre TEXT, pages INTEGER, rating REAL, published DATE);

    Question: rating 低於 3 的資料有幾筆?
  turns:
  - action: sql("SELECT COUNT(*) FROM books WHERE rating < 3")
- task: |-
    CREATE TABLE trips (driver TEXT, city TEXT, km REAL, fare REAL, date DATE);

    Question: 2021 年 5 月的 fare 平均值是多少?
  turns:
  - action: sql("SELECT AVG(fare) FROM trips WHERE year(date) = 2021 AND month(date) = 5")
- task: |-
    CREATE TABLE books (title TEXT, author TEXT, genre TEXT, pages INTEGER, rating REAL, published DATE);

    Question: genre 为 crime 时,rating 的最大值是多少?
  turns:
  - action: sql("SELECT MAX(rating) FROM books WHERE genre = 'crime'")
- task: |-
    CREATE TABLE trips (driver TEXT, city TEXT, km REAL, fare REAL, date DATE);

    Question: Mei 的 km 合计(總共)是多少?
  turns:
  - action: sql("SELECT SUM(km) FROM trips WHERE driver = 'Mei'")
- task: |-
    CREATE TABLE books (title TEXT, author TEXT, genre TEXT, pages INTEGER, rating REAL, published DATE);

    Question: pages 的中位数(中位數)是多少?
  turns:
  - action: sql("SELECT median(pages) FROM books")
- task: |-
    File office.md:
    The printer is on floor 3. Ask Noor for toner.

    Question: Who has the toner?
  turns:
  - action: cite(["office.md"], "Noor")
- task: |-
    File office.md:
    The printer is on floor 3. Ask Noor for toner.

    Question: What does the printer cost?
  turns:
  - action: cite(["office.md"], "not found")
- task: |-
    File cache.ini:
    [disk]
    size = 512
    mode = lru

    Question: Report the size.
  turns:
  - action: cite(["cache.ini"], "512")
- task: 'Task: List the cities in trips.csv, and export them as cities.txt.'
  turns:
  - action: set_output_file("cities.txt")
- task: 'Task: Does the guide mention setup.md?'
  turns:
  - action: set_output_file("none")
