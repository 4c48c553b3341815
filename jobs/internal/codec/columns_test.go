package codec_test

import (
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/shuffled/shuffled/jobs/internal/codec"
)

type place struct{ City string }

func TestColumns(t *testing.T) {
	row := struct {
		place
		Home   place
		N      int8    `shuffled:"n" json:"ignored"`
		Big    float64 `json:"big,omitempty"`
		Single float32
		OK     bool
		When   time.Time
		Took   time.Duration
		Addr   netip.Addr
		List   []inner
		Empty  []int
		None   struct{}
	}{
		place: place{"Oslo"}, Home: place{"Rome"}, N: -3, Big: 1e20, Single: 0.1, OK: true, When: time.Unix(0, 5e8).UTC(),
		Took: 90 * time.Second, Addr: netip.MustParseAddr("::1"), List: []inner{{"a", 1}, {"b", 2}},
	}
	columns, err := codec.Columns(&row, "unused")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, column := range columns {
		cell, _ := column.Text([]byte(column.Name + "="))
		if column.JSON != nil {
			cell, _ = column.JSON(append(cell, '|'))
		}
		got = append(got, string(cell))
	}
	want := []string{
		"City=Oslo", "Home.City=Rome", "n=-3|-3", "big=100000000000000000000|100000000000000000000", "Single=0.1|0.1",
		"OK=true|true", "When=1970-01-01T00:00:00.5Z", "Took=1m30s", "Addr=::1",
		`List=a 1,b 2|[{"Text":"a","Small":1},{"Text":"b","Small":2}]`, "Empty=|[]",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if _, err := codec.Columns(new(fussy), "key"); err == nil {
		t.Error("a type without text was accepted")
	}
	if _, err := codec.Columns(&struct{ count int }{1}, "value"); !strings.Contains(fmt.Sprint(err), "field count is not exported") {
		t.Errorf("a hidden field: got %v", err)
	}
}

func TestCells(t *testing.T) {
	type record struct {
		Name     label
		Small    int8
		Count    uint
		Price    float64
		OK       bool
		When     time.Time
		Took     time.Duration
		Addr     netip.Addr
		Optional *int
	}
	var row record
	cells, err := codec.Cells(&row)
	if err != nil {
		t.Fatal(err)
	}
	for i, text := range []string{" x ", " -07", "8", "1.5", "TRUE", "2025-01-31 10:00:00", "1m", "::1", "4"} {
		if err := cells[i].Parse(text); err != nil {
			t.Fatal(err)
		}
	}
	kept := row
	if err := cells[8].Parse("5"); err != nil {
		t.Fatal(err)
	}
	if err := cells[8].Parse(""); err != nil || row.Optional != nil {
		t.Errorf("an empty cell gave %v, %v", row.Optional, err)
	}
	want := record{" x ", -7, 8, 1.5, true, time.Date(2025, 1, 31, 10, 0, 0, 0, time.UTC), time.Minute, netip.IPv6Loopback(), new(4)}
	if !reflect.DeepEqual(kept, want) {
		t.Errorf("got %+v, want %+v", kept, want)
	}
	for _, bad := range []struct {
		cell       int
		text, want string
	}{
		{1, "128", "does not fit in int8"}, {1, "", "is not a whole number"}, {2, "-1", "from 0 up"},
		{3, "1,5", `"1,5" is not a number`}, {4, "maybe", "true or false"}, {5, "31/01/2025", "is not a time"},
	} {
		if err := cells[bad.cell].Parse(bad.text); err == nil || !strings.Contains(err.Error(), bad.want) {
			t.Errorf("%q gave %v, want %q", bad.text, err, bad.want)
		}
	}
}
