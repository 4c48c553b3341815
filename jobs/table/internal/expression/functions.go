package expression

import (
	"bytes"
	"math"
	"time"

	"github.com/shopspring/decimal"

	"github.com/shuffled/shuffled/internal/data/row"
)

// function is what an expression can call. It gives null if any argument is null.
type function struct {
	// least and most bound the number of arguments, and usage names them.
	least, most int
	usage       string
	apply       operation
	// check, if set, refuses a wrong literal as the second argument before any row is read.
	check func(string) error
}

// functions have expr's names where expr has the function. Its own versions work on floats, and fail on null.
var functions = map[string]function{
	"number": {1, 2, "x[, decimal sign]", toNumber, checkDecimalSign},
	"abs":    {1, 1, "x", unary(decimal.Decimal.Abs), nil},
	"ceil":   {1, 1, "x", unary(decimal.Decimal.Ceil), nil},
	"floor":  {1, 1, "x", unary(decimal.Decimal.Floor), nil},
	"int":    {1, 1, "x", toInteger, nil},
	"round":  {1, 2, "x[, places]", round, nil},
	"min":    {1, math.MaxInt, "a, b, ...", extreme(-1), nil},
	"max":    {1, math.MaxInt, "a, b, ...", extreme(1), nil},

	"text":        {1, 1, "x", toText, nil},
	"string":      {1, 1, "x", toText, nil},
	"len":         {1, 1, "x", length, nil},
	"lower":       {1, 1, "x", changeCase(bytes.ToLower), nil},
	"upper":       {1, 1, "x", changeCase(bytes.ToUpper), nil},
	"trim":        {1, 2, "x[, characters]", edit(trim), nil},
	"trimPrefix":  {2, 2, "x, prefix", edit(trimPrefix), nil},
	"trimSuffix":  {2, 2, "x, suffix", edit(trimSuffix), nil},
	"replace":     {3, 3, "x, old, new", edit(replace), nil},
	"indexOf":     {2, 2, "x, part", position(bytes.Index), nil},
	"lastIndexOf": {2, 2, "x, part", position(bytes.LastIndex), nil},
	"split":       {2, 2, "x, separator", split, nil},

	"join":  {1, 2, "list[, separator]", join, nil},
	"first": {1, 1, "list", element(0), nil},
	"last":  {1, 1, "list", element(-1), nil},
	"sum":   {1, 2, "list", ofList(sum), nil},
	"mean":  {1, 1, "list", ofList(mean), nil},
	"sort":  {1, 1, "list", ofList(sorted), nil},
	"uniq":  {1, 1, "list", ofList(uniq), nil},
	"keys":  {1, 1, "object", keys, nil},

	"date":        {1, 2, "x[, format]", reformat(time.DateOnly), checkFormat},
	"timestamp":   {1, 2, "x[, format]", reformat(time.RFC3339), checkFormat},
	"year":        {1, 1, "date", datePart(time.Time.Year), nil},
	"month":       {1, 1, "date", datePart(month), nil},
	"day":         {1, 1, "date", datePart(time.Time.Day), nil},
	"hour":        {1, 1, "date", datePart(time.Time.Hour), nil},
	"weekday":     {1, 1, "date", datePart(weekday), nil},
	"unix":        {1, 1, "date", unix, nil},
	"startOf":     {2, 2, "date, unit", startOf, checkPeriod},
	"addDays":     {2, 2, "date, days", addDays, nil},
	"daysBetween": {2, 2, "from, to", daysBetween, nil},
}

func toInteger(args []row.Value) (row.Value, error) {
	v, err := toNumber(args)
	if err != nil {
		return null, err
	}
	return strict(unary(func(d decimal.Decimal) decimal.Decimal { return d.Truncate(0) }))([]row.Value{v})
}

func element(at int) operation {
	return func(args []row.Value) (row.Value, error) { return member([]row.Value{args[0], integer(at)}) }
}
