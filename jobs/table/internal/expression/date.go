package expression

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/shuffled/shuffled/internal/data/row"
)

// maxSeconds is the Unix time at which the year 9999 ends.
const maxSeconds = 253402300799

// isoLayouts are tried in turn. Go accepts a fraction after any seconds.
var isoLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07",
	"2006-01-02T15:04", "2006-01-02T15:04Z07:00",
}

// isoTime reads an ISO date or time. One without an offset is in UTC.
func isoTime(v row.Value) (time.Time, error) {
	s := strings.TrimSuffix(strings.TrimSpace(string(v.Bytes)), " UTC")
	if len(s) == len(time.DateOnly) {
		s += "T00:00:00Z"
	}
	s = strings.Replace(strings.Replace(s, " ", "T", 1), " ", "", 1)
	for _, layout := range isoLayouts {
		if t, err := time.ParseInLocation(layout, s, time.UTC); err == nil {
			return t.UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf(`%s is not an ISO date: give its format, as in date(x, "%%d/%%m/%%Y"), `+
		"or name a missing value with --null", describe(v))
}

// directives maps those of strftime to Go's layouts, in the forms that need no padding.
var directives = map[byte]string{
	'Y': "2006", 'y': "06", 'm': "1", 'b': "Jan", 'B': "Jan", 'd': "2", 'e': "2", 'j': "002", 'a': "Mon", 'A': "Mon",
	'H': "15", 'I': "3", 'M': "4", 'S': "5", 'p': "PM", 'z': "Z0700", 'F': "2006-1-2", 'T': "15:4:5", '%': "%",
}

// layoutOf translates a strftime format.
func layoutOf(format string) (string, error) {
	var layout strings.Builder
	rest := strings.NewReplacer("%S.%f", "%S", "%T.%f", "%T", "%-", "%").Replace(format)
	for i := 0; i < len(rest); i++ {
		switch c := rest[i]; {
		case c == '%' && i+1 < len(rest) && directives[rest[i+1]] != "":
			i++
			layout.WriteString(directives[rest[i]])
		case c == '%' || '0' <= c && c <= '9': // Go would take a digit for a directive.
			return "", fmt.Errorf("the date format %.60q may hold no digits, and only these directives: %s", format,
				"%Y %y %m %b %B %d %e %j %a %A %H %I %M %S %S.%f %p %z %F %T, or %s alone")
		default:
			layout.WriteByte(c)
		}
	}
	if s := layout.String(); !strings.Contains(s, "06") {
		return "", fmt.Errorf(`the date format %.60q has no year: write it like "%%d/%%m/%%Y"`, format)
	}
	return layout.String(), nil
}

func checkFormat(format string) (err error) {
	if format != "%s" {
		_, err = layoutOf(format)
	}
	return err
}

// readTime reads the first argument, in the format that the second gives, if there is one.
func readTime(args []row.Value) (time.Time, error) {
	if len(args) == 1 {
		return isoTime(args[0])
	}
	format := string(args[1].Bytes)
	if format == "%s" {
		return fromUnix(args[0])
	}
	layout, err := layoutOf(format)
	if err != nil {
		return time.Time{}, err
	}
	// Go reads names in any case, but AM and PM only in capitals, and takes an underscore for padding.
	normal := func(s string) string { return strings.ReplaceAll(strings.TrimSpace(s), "_", "-") }
	s := strings.ToUpper(normal(string(args[0].Bytes)))
	layout = strings.NewReplacer("JAN", "Jan", "MON", "Mon").Replace(strings.ToUpper(normal(layout)))
	for _, month := range []string{"Jan", "January"} {
		for _, day := range []string{"Mon", "Monday"} {
			for _, offset := range []string{"Z0700", "Z07:00"} {
				variant := strings.Replace(strings.Replace(strings.Replace(layout, "Jan", month, 1), "Mon", day, 1), "Z0700", offset, 1)
				if t, err := time.ParseInLocation(variant, s, time.UTC); err == nil {
					return t.UTC(), nil
				}
			}
		}
	}
	return time.Time{}, fmt.Errorf("%s is not a date of the form %.60q: if it marks a missing value, name it with --null",
		describe(args[0]), format)
}

func fromUnix(v row.Value) (time.Time, error) {
	n, ok := row.ParseNumber(v.Bytes)
	seconds := decimal.Zero
	if ok = ok && !n.NaN && !n.Infinite; ok {
		seconds = exact(n)
	}
	if !ok || seconds.Abs().GreaterThan(decimal.NewFromInt(maxSeconds)) {
		return time.Time{}, fmt.Errorf("%s is not a time in Unix seconds: divide milliseconds by 1000", describe(v))
	}
	return time.Unix(seconds.IntPart(), seconds.Sub(seconds.Truncate(0)).Shift(9).IntPart()).UTC(), nil
}

func writeTime(t time.Time, layout string) (row.Value, error) {
	if t.Year() < 0 || t.Year() > 9999 {
		return null, errors.New("the date is outside the years 0 to 9999")
	}
	return text(t.Format(layout)), nil
}

// reformat returns the operation that reads a time and writes it in a layout.
func reformat(layout string) operation {
	return func(args []row.Value) (row.Value, error) {
		t, err := readTime(args)
		if err != nil {
			return null, err
		}
		return writeTime(t, layout)
	}
}

func datePart(part func(time.Time) int) operation {
	return func(args []row.Value) (row.Value, error) {
		t, err := isoTime(args[0])
		return integer(part(t)), err
	}
}

func month(t time.Time) int { return int(t.Month()) }

// weekday is 1 on Monday and 7 on Sunday, as in ISO 8601.
func weekday(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }

func unix(args []row.Value) (row.Value, error) {
	t, err := isoTime(args[0])
	return number(decimal.NewFromInt(t.Unix()).Add(decimal.New(int64(t.Nanosecond()), -9))), err
}

// daysBetween counts the midnights from one time to another.
func daysBetween(args []row.Value) (row.Value, error) {
	const day = 24 * time.Hour
	from, err := isoTime(args[0])
	if err != nil {
		return null, err
	}
	to, err := isoTime(args[1])
	return integer(int((to.Truncate(day).Unix() - from.Truncate(day).Unix()) / int64(day/time.Second))), err
}

func addDays(args []row.Value) (row.Value, error) {
	t, err := isoTime(args[0])
	if err != nil {
		return null, err
	}
	days, err := whole(args[1], 9999*366)
	if err != nil {
		return null, err
	}
	return writeTime(t.AddDate(0, 0, days), time.DateOnly)
}

// periods maps each unit of startOf to the layout that writes the start of such a period.
var periods = map[string]string{
	"year": time.DateOnly, "quarter": time.DateOnly, "month": time.DateOnly, "week": time.DateOnly, "day": time.DateOnly,
	"hour": time.RFC3339, "minute": time.RFC3339,
}

func checkPeriod(unit string) error {
	if periods[unit] == "" {
		return fmt.Errorf("the unit is year, quarter, month, week, day, hour or minute, not %.60q", unit)
	}
	return nil
}

func startOf(args []row.Value) (row.Value, error) {
	unit := string(args[1].Bytes)
	if err := checkPeriod(unit); err != nil {
		return null, err
	}
	t, err := isoTime(args[0])
	if err != nil {
		return null, err
	}
	switch unit {
	case "year":
		t = t.AddDate(0, 0, 1-t.YearDay())
	case "quarter":
		t = t.AddDate(0, -(month(t)-1)%3, 1-t.Day())
	case "month":
		t = t.AddDate(0, 0, 1-t.Day())
	case "week":
		t = t.AddDate(0, 0, 1-weekday(t))
	case "hour":
		t = t.Truncate(time.Hour)
	case "minute":
		t = t.Truncate(time.Minute)
	}
	return writeTime(t, periods[unit])
}
