package plan

import "testing"

func TestSplitsAreFittedWhileSegmentsStayLargeAndFewEnough(t *testing.T) {
	const mib, gb, tb = 1 << 20, 1e9, 1e12
	for _, c := range []struct{ input, largest, maps int64 }{
		{20 * gb, 14 * mib, 1364},
		{100 * tb, 1000 * mib, 95_368},
		{100 * tb, 100 * mib, 0},  // segments of 15 KB
		{200 * tb, 1000 * mib, 0}, // over a billion segments
		{gb / 100, 1000 * mib, 0}, // one split would do
	} {
		var maps int64
		size := oneSpillSize(c.input, int64(autoReducers(c.input)), c.largest)
		if size > 0 {
			maps = (c.input-1)/size + 1
		}
		if maps != c.maps || size > c.largest {
			t.Errorf("%d bytes in splits of at most %d: %d maps of %d bytes, want %d maps", c.input, c.largest, maps, size, c.maps)
		}
	}
}
