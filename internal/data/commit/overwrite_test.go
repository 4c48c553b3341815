package commit

import (
	"os"
	"strconv"
	"testing"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/data/store/storetest"
	"github.com/shuffled/shuffled/internal/spec"
)

func TestOverwriteRefusesWhatNoJobWrote(t *testing.T) {
	storetest.EachPlace(t, func(p *storetest.Place) {
		for i, name := range []string{"report-m-202401.pdf", "part-12345-budget.doc", "part-12345.csv", "000000_0", "part-r-00000.bak", "part-r-00001"} {
			dir := strconv.Itoa(i)
			if name == "part-r-00001" {
				p.Write(dir+"/"+name+"/inner", "mine")
			} else {
				p.Write(dir+"/"+name, "mine")
			}
			before := p.Contents()
			wantFailure(p, jobAt(p, "job", dir, true).Claim(p.Context()), spec.CauseRequest, name, "--overwrite does not replace")
			wantFiles(p, p.Contents(), before)
		}
	})
}

func TestAnOutputMayNotHoldAnInputByAnotherPath(t *testing.T) {
	p := storetest.PlainPlace(t)
	p.Write("out/part-r-00000", "precious")
	p.Write("files/a", "a")
	p.Write("folders/a", "a")
	must(t, os.Symlink("../out/part-r-00000", p.At("files/link")))
	must(t, os.Symlink("../out", p.At("folders/link")))
	client := storetest.NewPlace(t, storetest.ServeShares(t, map[string][]store.Share{"n1": {{Dir: p.Root}}}), "").Client
	roots := []string{p.Root, "node://n1" + p.Root, "node://n1/" + store.Base(p.Root)}
	for _, in := range roots {
		for _, out := range roots {
			for input, refused := range map[string]bool{"files": true, "folders": true, "out": true, "files/link": true, "files/a": false} {
				job := newJob("job", out+"/out", true)
				job.Steps[0].Inputs = []spec.Input{{Path: in + "/" + input, Format: spec.InputFormat{Recursive: true}}}
				if err := New(client, job).Check(t.Context()); refused {
					wantFailure(t, err, spec.CauseRequest, "holds the input")
				} else {
					must(t, err)
				}
			}
		}
	}
}
