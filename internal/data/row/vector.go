package row

// Vector holds the values of one column for all rows of a batch, if the format stores them as integers.
// What an integer means, such as a number of cents or of days, is up to the column's type. Its slices must not be changed.
type Vector struct {
	// Integers has an entry for each row, which is 0 if the value is null.
	Integers []int64
	// Nulls is nil, or has an entry for each row.
	Nulls []bool
}
