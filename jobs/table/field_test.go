package table

import (
	"testing"

	"github.com/shuffled/shuffled/internal/data/row"
)

func TestAKeyAndItsGroupAreShownByTheirColumns(t *testing.T) {
	fields := []field{{Name: "k"}, {Name: "v", Slot: 1, Descending: true}}
	values := []row.Value{{Kind: row.Text, Bytes: []byte("hot")}, {Kind: row.Text, Bytes: []byte("7")}}
	for n, want := range map[int]string{1: "k=hot", 2: "k=hot, v=7"} {
		encoded, err := appendKey(nil, fields[:n], values)
		if got := showKey(fields)(encoded); err != nil || got != want {
			t.Errorf("the key is shown as %q (%v), and should be as %q", got, err, want)
		}
	}
}
