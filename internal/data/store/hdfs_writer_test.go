package store_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"testing"

	"github.com/shuffled/shuffled/internal/data/commit"
	. "github.com/shuffled/shuffled/internal/data/store"
	. "github.com/shuffled/shuffled/internal/data/store/storetest"
	"github.com/shuffled/shuffled/internal/spec"
)

// faultyPlace is a folder in the HDFS whose two data nodes a test may stop. They report their blocks late, so the
// name node puts off each new block and each close. See scripts/TestHDFS.java for the commands.
func faultyPlace(t *testing.T) (p *Place, control func(command string) (synced int)) {
	HDFSPlace(t)
	conf, err := LoadHadoopConf()
	Must(t, err)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	control = func(command string) (synced int) {
		response, err := client.Get(conf["test.control"] + "/" + command)
		Must(t, err)
		defer response.Body.Close()
		_, err = fmt.Fscan(response.Body, &synced)
		Must(t, err)
		return synced
	}
	t.Cleanup(func() { control("start") })
	return RemotePlace(t, "hdfs://faulty/"), control
}

func wantContent(p *Place, name, want string) {
	p.Helper()
	if got, err := p.Read(p.File(name), 0, 0); got != want || err != nil {
		p.Fatalf("%s has %d bytes that differ from the %d written, %v", name, len(got), len(want), err)
	}
}

func TestHDFSBlocksAreSyncedAndTheirReportsAwaited(t *testing.T) {
	p, control := faultyPlace(t)
	before, content := control("synced"), RandomText(4<<20+1)
	p.Write("f", content)
	if synced := control("synced") - before; synced != 2*5 {
		t.Errorf("%d replicas were synced, want both of each of five blocks", synced)
	}
	wantContent(p, "f", content)
}

func TestHDFSLosesADataNode(t *testing.T) {
	p, control := faultyPlace(t)
	out, content := jobAt(p, "job", "out", false), RandomText(2<<20)
	p.Write("before", content)
	Must(t, out.Claim(t.Context()))
	cut, err := out.Stage(t.Context(), 0, "part-0")
	Must(t, err)
	defer cut.Discard()
	_, err = io.WriteString(cut, content[:300<<10])
	Must(t, err)

	control("stop")
	_, err = cut.Finish(0)
	WantFailure(t, err, spec.CauseUnavailable, "data node")
	// The attempt is repeated by a client that has seen the failure, or by one that has not.
	for i, out := range []*commit.Output{jobAt(NewPlace(t, Options{}, p.Root), "job", "out", false), out} {
		receipt, err := stagePart(t.Context(), out, "part-0", content)
		Must(t, err)
		if i == 1 {
			Must(t, out.Publish(t.Context(), 0, []string{receipt}))
		}
	}
	wantContent(p, "out/part-0", content)
	wantContent(p, "before", content)

	// With no data node left the store is awaited, and the excluded nodes are used again once they are back.
	control("stop")
	WantFailure(t, jobAt(p, "next", "next", false).Claim(t.Context()), spec.CauseUnavailable, "data node")
	control("start")
	p.Write("after", "back")
}

func TestHDFSTrash(t *testing.T) {
	p, _ := faultyPlace(t)
	seen := map[string]bool{}
	for range 2 {
		p.Write("f", "")
		kept, err := p.Client.Trash(t.Context(), p.At("f"), false)
		Must(t, err)
		if _, err := p.Client.Stat(t.Context(), kept); err != nil || seen[kept] || !Inside(kept, "hdfs://faulty/user/tester/.Trash/Current") {
			t.Fatalf("the file went to %s, %v", kept, err)
		}
		seen[kept] = true
		if again, err := p.Client.Trash(t.Context(), kept, false); again != "" || err != nil {
			t.Errorf("a file in the trash went to %q, %v", again, err)
		}
	}
	WantFiles(t, p.Contents(), map[string]string{})
}

func TestHDFSKeepsAProtectedFolder(t *testing.T) {
	faultyPlace(t)
	p, name := NewPlace(t, Options{}, "hdfs://faulty/protected"), NewID()
	p.Write(name, "")
	if err := p.Client.Remove(t.Context(), p.Root); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v, want a refusal", err)
	}
	Must(t, p.Client.Remove(t.Context(), p.At(name)))
}

func TestHDFSRefusesAProxyUser(t *testing.T) {
	t.Setenv("HADOOP_PROXY_USER", "guest")
	_, err := HDFSOptions(nil, "service")
	WantFailure(t, err, spec.CauseRequest, "HADOOP_PROXY_USER")
}
