package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
)

// faultyPlace is a folder in the HDFS whose two data nodes a test may stop. They report their blocks late, so the
// name node puts off each new block and each close. See scripts/TestHDFS.java for the commands.
func faultyPlace(t *testing.T) (p *place, control func(command string) (synced int)) {
	hdfsPlace(t)
	conf, err := loadHadoopConf()
	must(t, err)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	control = func(command string) (synced int) {
		response, err := client.Get(conf["test.control"] + "/" + command)
		must(t, err)
		defer response.Body.Close()
		_, err = fmt.Fscan(response.Body, &synced)
		must(t, err)
		return synced
	}
	t.Cleanup(func() { control("start") })
	return remotePlace(t, "hdfs://faulty/"), control
}

func (p *place) wantContent(name, want string) {
	p.Helper()
	if got, err := p.read(p.file(name), 0, 0); got != want || err != nil {
		p.Fatalf("%s has %d bytes that differ from the %d written, %v", name, len(got), len(want), err)
	}
}

func TestHDFSBlocksAreSyncedAndTheirReportsAwaited(t *testing.T) {
	p, control := faultyPlace(t)
	before, content := control("synced"), randomText(4<<20+1)
	p.write("f", content)
	if synced := control("synced") - before; synced != 2*5 {
		t.Errorf("%d replicas were synced, want both of each of five blocks", synced)
	}
	p.wantContent("f", content)
}

func TestHDFSLosesADataNode(t *testing.T) {
	p, control := faultyPlace(t)
	out, content := p.job("job", "out", false), randomText(2<<20)
	p.write("before", content)
	must(t, out.Claim(t.Context()))
	cut, err := out.Stage(t.Context(), 0, "part-0")
	must(t, err)
	defer cut.Discard()
	_, err = io.WriteString(cut, content[:300<<10])
	must(t, err)

	control("stop")
	_, err = cut.Finish()
	wantFailure(t, err, spec.CauseUnavailable, "data node")
	// The attempt is repeated by a client that has seen the failure, or by one that has not.
	for _, out := range []*Output{newPlace(t, Options{}, p.root).job("job", "out", false), out} {
		receipt, err := stagePart(t.Context(), out, 0, "part-0", content)
		must(t, err)
		if out.client == p.client {
			must(t, out.Publish(t.Context(), 0, []string{receipt}))
		}
	}
	p.wantContent("out/part-0", content)
	p.wantContent("before", content)

	// With no data node left the store is awaited, and the excluded nodes are used again once they are back.
	control("stop")
	wantFailure(t, p.job("next", "next", false).Claim(t.Context()), spec.CauseUnavailable, "data node")
	control("start")
	p.write("after", "back")
}

func TestHDFSTrash(t *testing.T) {
	p, _ := faultyPlace(t)
	seen := map[string]bool{}
	for range 2 {
		p.write("f", "")
		kept, err := p.client.Trash(t.Context(), p.at("f"), false)
		must(t, err)
		if _, err := p.client.Stat(t.Context(), kept); err != nil || seen[kept] || !inside(kept, "hdfs://faulty/user/tester/.Trash/Current") {
			t.Fatalf("the file went to %s, %v", kept, err)
		}
		seen[kept] = true
		if again, err := p.client.Trash(t.Context(), kept, false); again != "" || err != nil {
			t.Errorf("a file in the trash went to %q, %v", again, err)
		}
	}
	wantFiles(t, p.contents(), map[string]string{})
}

func TestHDFSKeepsAProtectedFolder(t *testing.T) {
	faultyPlace(t)
	p, name := newPlace(t, Options{}, "hdfs://faulty/protected"), newNonce()
	p.write(name, "")
	if err := p.client.Remove(t.Context(), p.root); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v, want a refusal", err)
	}
	must(t, p.client.Remove(t.Context(), p.at(name)))
}

func TestHDFSRefusesAProxyUser(t *testing.T) {
	t.Setenv("HADOOP_PROXY_USER", "guest")
	_, err := hdfsOptions(nil, "service")
	wantFailure(t, err, spec.CauseRequest, "HADOOP_PROXY_USER")
}
