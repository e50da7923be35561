# The keys that every data set shares. docs/data.md explains them.
path: null # your table, read in place of the built-in: CSV, Excel, Parquet, LIBSVM, ARFF or Stata
target: null # the column to predict: its name, or its position from 1
positive: null # of two classes, the one whose probability is predicted; null: the last
weight: null # a column that says how many rows each counts as
exposure: null # a column that multiplies the predicted mean, under a log link
drop: [] # columns to leave out
text: [] # columns whose values are labels, even if they look like numbers, dates or NA
numbers: [] # columns that are numbers, in spite of leading zeros or a type that says labels
missing: [] # more marks of a missing value, such as [-999,unknown]

time: auto # a column that orders the rows, or none; auto: a date by which they are stored
group: null # a column whose rows stay together, such as a patient's
fold: null # a column that names each row's fold
copies: auto # keeps copies of a row together; or none
stratify: true # the test rows have the classes' shares

test_fraction: auto # share of the rows held out, and scored once for the winner: 0.2, or 0 with fold
test_path: null # a file of test rows, used in place of test_fraction
seed: 0 # of the split
scale: standard # standard, minmax or none
intercept: true
expand: none # or auto, or some of [log,calendar,splines,pairs,unscaled]; a comma compares them
exempt: [] # columns that the penalty leaves alone, such as a treatment

# Left at null, each of these is read from the file itself.
header: null # true, false, or the number of the row that holds the names
delimiter: null # comma, semicolon, tab, pipe, space, or any one character
decimal: null # point or comma
date_order: null # dmy, mdy or ymd
encoding: null # such as utf-8 or cp1252
sheet: null # a workbook's sheet: its name, or its position from 1
