package nearest

import (
	"reflect"
	"testing"
)

func TestNames(t *testing.T) {
	names := []string{"prices", "Price", "prize", "pride", "id", "--output", "--in", "city", "city"}
	for typed, want := range map[string][]string{
		"price":   {"Price", "prices", "prize"},
		"ID":      {"id"},
		"ctiy":    {"city"},
		"--outpt": {"--output"},
		"--out":   {"--output"},
		"--i":     nil,
		"x":       nil,
		"country": nil,
		"":        nil,
	} {
		if got := Names(typed, names); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
}
