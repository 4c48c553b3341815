package shuffle

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSourceListsAreSmallAndCanBeConcatenated(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	sources := make([]Source, 3000)
	for i := range sources {
		s := Source{Map: random.IntN(1e6), Attempt: fmt.Sprint("0-map-", i, "-1.", i), IndexSum: random.Uint32(), Node: fmt.Sprint("n", i%3)}
		switch i % 4 {
		case 0:
			s.Addr = "host:" + s.Node
		case 1:
			s.Dir = "/a/folder/of/another/name"
		default:
			s.Dir, s.Bundled = "/scratch/job/"+s.Attempt, Bundled{fmt.Sprint("/scratch/job/bundle-", i/500), 500, i % 500}
		}
		sources[i] = s
	}
	list := listOf(sources[:1]...) + listOf() + listOf(sources[1:]...)
	var got []Source
	for row := range list.rows(0) {
		got = append(got, list.source(row))
	}
	if !slices.Equal(got, sources) || len(list) > 32*len(sources) {
		t.Errorf("%d sources in %d bytes, which begin with %+v", len(got), len(list), got[:4])
	}
}
