package hadoop

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// aggregator combines the values of one key, as one of the types of Hadoop's aggregate package does.
type aggregator interface {
	add(value []byte) error
	// partial returns a combiner's output: values that give the same result as all those added.
	partial() []string
	result() string
}

// newAggregator returns the aggregator that a key of the form Type:id asks for, and the id.
// If maxUnique is above 0, UniqValueCount stops counting at maxUnique+1, as in Hadoop.
func newAggregator(key []byte, maxUnique int64) (a aggregator, id []byte, err error) {
	kind, id, ok := bytes.Cut(key, []byte(":"))
	if !ok {
		return nil, nil, fmt.Errorf("aggregate needs keys such as LongValueSum:id, but got %.100q", key)
	}
	switch strings.ToLower(string(kind)) {
	case "longvaluesum":
		a = newLongSum()
	case "longvaluemax":
		a = &longFold{math.MinInt64, func(a, b int64) int64 { return max(a, b) }}
	case "longvaluemin":
		a = &longFold{math.MaxInt64, func(a, b int64) int64 { return min(a, b) }}
	case "doublevaluesum":
		a = new(doubleSum)
	case "stringvaluemax":
		a = &stringExtreme{sign: 1}
	case "stringvaluemin":
		a = &stringExtreme{sign: -1}
	case "uniqvaluecount":
		a = distinct{map[string]bool{}, maxUnique}
	case "valuehistogram":
		a = histogram{}
	default:
		return nil, nil, fmt.Errorf("aggregate has no type %.100q: it has LongValueSum, LongValueMax, LongValueMin, "+
			"DoubleValueSum, StringValueMax, StringValueMin, UniqValueCount and ValueHistogram", kind)
	}
	return a, asJavaString(id), nil
}

type longFold struct {
	total int64
	fold  func(a, b int64) int64
}

func newLongSum() *longFold { return &longFold{0, func(a, b int64) int64 { return a + b }} }

func (l *longFold) add(value []byte) error {
	n, err := parseLong(value)
	l.total = l.fold(l.total, n)
	return err
}

func (l *longFold) partial() []string { return []string{l.result()} }
func (l *longFold) result() string    { return strconv.FormatInt(l.total, 10) }

type doubleSum struct{ total float64 }

func (d *doubleSum) add(value []byte) error {
	x, err := parseDouble(value)
	d.total += x
	return err
}

func (d *doubleSum) partial() []string { return []string{d.result()} }
func (d *doubleSum) result() string    { return formatDouble(d.total) }

// stringExtreme keeps the greatest string, or with a sign of -1 the least.
type stringExtreme struct {
	sign int
	best []byte
	seen bool
}

func (e *stringExtreme) add(value []byte) error {
	if !e.seen || e.sign*compareJavaStrings(value, e.best) > 0 {
		e.best, e.seen = append(e.best[:0], asJavaString(value)...), true
	}
	return nil
}

func (e *stringExtreme) partial() []string { return []string{e.result()} }
func (e *stringExtreme) result() string    { return string(e.best) }

type distinct struct {
	seen map[string]bool
	most int64
}

func (d distinct) add(value []byte) error {
	if d.most <= 0 || int64(len(d.seen)) <= d.most {
		d.seen[string(asJavaString(value))] = true
	}
	return nil
}

func (d distinct) partial() []string { return slices.Sorted(maps.Keys(d.seen)) }
func (d distinct) result() string    { return strconv.Itoa(len(d.seen)) }

// histogram counts items. A value is an item, or an item, a tab and a count.
type histogram map[string]int64

func (h histogram) add(value []byte) (err error) {
	count := int64(1)
	if tab := bytes.LastIndexByte(value, '\t'); tab >= 0 {
		count, err = parseLong(value[tab+1:])
		value = value[:tab]
	}
	h[string(asJavaString(value))] += count
	return err
}

func (h histogram) partial() (values []string) {
	for _, item := range slices.Sorted(maps.Keys(h)) {
		values = append(values, item+"\t"+strconv.FormatInt(h[item], 10))
	}
	return values
}

// result describes the items' counts: how many, least, median, greatest, mean and standard deviation.
func (h histogram) result() string {
	counts := slices.Sorted(maps.Values(h))
	var total int64
	for _, count := range counts {
		total += count
	}
	n := len(counts)
	mean, squares := float64(total)/float64(n), 0.0
	for _, count := range counts {
		off := float64(count) - mean
		squares += float64(off * off) // the conversion forbids a fused multiply-add, which rounds otherwise
	}
	return fmt.Sprintf("%d\t%d\t%d\t%d\t%s\t%s", n, counts[0], counts[n/2], counts[n-1],
		formatDouble(mean), formatDouble(math.Sqrt(squares/float64(n))))
}
