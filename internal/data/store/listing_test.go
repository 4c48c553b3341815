package store_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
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
		// The first room is too small for one folder. The second holds any one folder, but not all of the pattern's matches.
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

// cancelling is a reply whose first write cancels its request.
type cancelling struct {
	http.ResponseWriter
	cancel func()
}

func (w cancelling) Write(data []byte) (int, error) {
	w.cancel()
	return w.ResponseWriter.Write(data)
}

func TestAnErrorWithinASharesListIsNoOutage(t *testing.T) {
	dir := PlainPlace(t)
	dir.Write("a", "")
	dir.Write("b", "")
	shares := ShareHandler([]Share{{Dir: dir.Root}})
	server := ServeTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		shares.ServeHTTP(cancelling{w, cancel}, r.WithContext(ctx))
	}))
	client := New(Options{Peers: map[string]string{"n1": server.Listener.Addr().String()}, Transport: server.Client().Transport})
	files, err := client.List(t.Context(), "node://n1"+dir.Root)
	if text := fmt.Sprint(err); files != nil || !strings.Contains(text, "canceled") || strings.Contains(text, "does not answer") {
		t.Errorf("got %d files, and %v", len(files), err)
	}
}
