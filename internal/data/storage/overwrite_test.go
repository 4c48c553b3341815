package storage

import (
	"os"
	"strconv"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
)

func TestOverwriteRefusesWhatNoJobWrote(t *testing.T) {
	eachPlace(t, func(p *place) {
		for i, name := range []string{"report-m-202401.pdf", "part-12345-budget.doc", "part-12345.csv", "000000_0", "part-r-00000.bak", "part-r-00001"} {
			dir := strconv.Itoa(i)
			if name == "part-r-00001" {
				p.write(dir+"/"+name+"/inner", "mine")
			} else {
				p.write(dir+"/"+name, "mine")
			}
			before := p.contents()
			wantFailure(p, p.job("job", dir, true).Claim(p.Context()), spec.CauseRequest, name, "--overwrite does not replace")
			wantFiles(p, p.contents(), before)
		}
	})
}

func TestAnOutputMayNotHoldAnInputByAnotherPath(t *testing.T) {
	p := plainPlace(t)
	p.write("out/part-r-00000", "precious")
	p.write("files/a", "a")
	p.write("folders/a", "a")
	must(t, os.Symlink("../out/part-r-00000", p.at("files/link")))
	must(t, os.Symlink("../out", p.at("folders/link")))
	client := newPlace(t, serveShares(t, map[string][]Share{"n1": {{Dir: p.root}}}), "").client
	roots := []string{p.root, "node://n1" + p.root, "node://n1/" + Base(p.root)}
	for _, in := range roots {
		for _, out := range roots {
			for input, refused := range map[string]bool{"files": true, "folders": true, "out": true, "files/link": true, "files/a": false} {
				job := newJob("job", out+"/out", true)
				job.Steps[0].Inputs = []spec.Input{{Path: in + "/" + input, Format: spec.InputFormat{Recursive: true}}}
				if err := client.Output(job).Check(t.Context()); refused {
					wantFailure(t, err, spec.CauseRequest, "holds the input")
				} else {
					must(t, err)
				}
			}
		}
	}
}

func TestAnOutputMayNotHoldAnInputByAnotherNameOfHDFS(t *testing.T) {
	p := hdfsPlace(t)
	p.write("out/part-r-00000", "precious")
	p.write("in/part-r-00000", "precious")
	conf, err := loadHadoopConf()
	must(t, err)
	_, within := splitRoot(p.root)
	byAddress := "hdfs://" + conf["dfs.namenode.rpc-address.test.nn1"] + within
	job := newJob("job", p.at("out"), true)
	job.Steps[0].Inputs = []spec.Input{{Path: byAddress + "/in"}}
	must(t, p.client.Output(job).Check(t.Context()))
	job.Steps[0].Inputs = []spec.Input{{Path: byAddress + "/out"}}
	wantFailure(t, p.client.Output(job).Check(t.Context()), spec.CauseRequest, "holds the input")
}
