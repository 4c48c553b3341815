package store_test

import (
	"errors"
	"fmt"
	"testing"

	. "github.com/shuffled/shuffled/internal/data/store"
	. "github.com/shuffled/shuffled/internal/data/store/storetest"
	"github.com/shuffled/shuffled/internal/spec"
)

func TestAListThatDoesNotFitSaysWhatItNeeds(t *testing.T) {
	EachPlace(t, func(p *Place) {
		for i := range 12 {
			p.Write(fmt.Sprintf("in/%d/%d", i/3, i), "a")
		}
		// Each folder fits where the pattern's matches do not.
		for input, c := range map[string]struct{ room, files int }{"in/0": {1000, 3}, "in/*/*": {4000, 12}} {
			_, err := p.Client.Expand(WithListRoom(p.Context(), int64(c.room)), p.At(input), Selection{})
			WantFailure(p, err, spec.CauseRequest, fmt.Sprintf("a list of %d files", c.files))
			short, _ := errors.AsType[*spec.Shortage](err)
			files, err := p.Client.Expand(WithListRoom(p.Context(), short.Need), p.At(input), Selection{})
			if len(files) != c.files || err != nil {
				p.Errorf("with the %d bytes that it asked for, %s gave %d files and %v", short.Need, input, len(files), err)
			}
		}
	})
}
