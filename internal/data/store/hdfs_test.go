package store_test

import (
	"io"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/internal/data/commit"
	. "github.com/shuffled/shuffled/internal/data/store"
	. "github.com/shuffled/shuffled/internal/data/store/storetest"
	"github.com/shuffled/shuffled/internal/spec"
)

func TestNameNodes(t *testing.T) {
	conf := map[string]string{
		"dfs.ha.namenodes.a": "x, y", "dfs.namenode.rpc-address.a.x": "ax:1", "dfs.namenode.rpc-address.a.y": "ay:1",
		"dfs.namenode.rpc-address.b": "b:2",
	}
	for host, want := range map[string][]string{"a": {"ax:1", "ay:1"}, "b": {"b:2"}, "c": {"c:8020"}, "c:9000": {"c:9000"}} {
		if got := NameNodes(conf, host); !slices.Equal(got, want) {
			t.Errorf("%s stands for %q, want %q", host, got, want)
		}
	}
}

func TestBlockHosts(t *testing.T) {
	p := HDFSPlace(t)
	p.Write("f", RandomText(2<<20+1))
	files, err := p.Client.Expand(t.Context(), p.Root, Selection{})
	Must(t, err)
	if f := files[0]; f.BlockSize != 1<<20 || len(f.Hosts) != 3 || !slices.Contains(f.HostsAt(2<<20), "127.0.0.1") {
		t.Fatalf("got %+v", f)
	}
}

func TestHDFSRefusesAnotherUser(t *testing.T) {
	p := HDFSPlace(t)
	p.Write("f", "")
	t.Setenv("HADOOP_USER_NAME", "stranger")
	WantFailure(t, jobAt(NewPlace(t, Options{}, p.Root), "job", "out", false).Claim(t.Context()), spec.CauseRequest, "permission denied")
}

// A claim that loses its draft to a rival must know that from other failures.
func TestAFileThatIsRemovedWhileItIsWrittenIsMissing(t *testing.T) {
	p := HDFSPlace(t)
	p.Write("other", "")
	s, path, err := p.Client.Locate(p.At("f"))
	Must(t, err)
	files := s.(FileSystem)
	for _, written := range []int{0, 1, 1 << 20} {
		w, err := files.Create(t.Context(), path)
		Must(t, err)
		_, err = w.Write(make([]byte, written))
		Must(t, err)
		Must(t, files.Remove(t.Context(), path))
		if _, err = w.Write([]byte("more")); err == nil {
			err = w.Finish()
		} else {
			w.Discard()
		}
		if !IsMissing(err) {
			t.Errorf("after %d bytes: %v", written, err)
		}
	}
}

func TestAnEncryptedFileIsRefused(t *testing.T) {
	client := HDFSPlace(t).Client
	file, err := client.Stat(t.Context(), "hdfs://test/encrypted/file")
	Must(t, err)
	reader, err := client.Open(t.Context(), file, 0, 0)
	if err == nil {
		defer reader.Close()
		_, err = io.ReadAll(reader)
	}
	WantFailure(t, err, spec.CauseData, "/encrypted/file", "it is encrypted")
}

func TestNothingIsWrittenInAnErasureCodedFolder(t *testing.T) {
	HDFSPlace(t)
	p := NewPlace(t, Options{}, "hdfs://test/striped")
	WantFailure(t, jobAt(p, "job", "out", false).Claim(t.Context()), spec.CauseRequest, "/striped/out", "erasure-coded")
	s, path, err := p.Client.Locate(p.Root)
	Must(t, err)
	if files, err := s.List(t.Context(), path, ""); len(files) > 0 || err != nil {
		t.Errorf("the folder holds %v, %v", files, err)
	}
}

func TestSilentNameNode(t *testing.T) {
	useHadoopConf(t)
	t.Setenv("HADOOP_USER_NAME", "tester")
	p := NewPlace(t, Options{}, "hdfs://"+silentServer(t))
	_, err := p.Client.Expand(t.Context(), p.At("in"), Selection{})
	WantFailure(t, err, spec.CauseUnavailable, p.Root)
}

func TestKerberosNeedsATicket(t *testing.T) {
	useHadoopConf(t, "hadoop.security.authentication", "kerberos")
	t.Setenv("KRB5_CONFIG", t.TempDir()+"/none")
	p := NewPlace(t, Options{}, "hdfs://"+silentServer(t))
	_, err := p.Client.Expand(t.Context(), p.At("in"), Selection{})
	WantFailure(t, err, spec.CauseRequest, "kinit")
}

func TestAnOutputMayNotHoldAnInputByAnotherNameOfHDFS(t *testing.T) {
	p := HDFSPlace(t)
	p.Write("out/part-r-00000", "precious")
	p.Write("in/part-r-00000", "precious")
	conf, err := LoadHadoopConf()
	Must(t, err)
	_, within := SplitRoot(p.Root)
	byAddress := "hdfs://" + conf["dfs.namenode.rpc-address.test.nn1"] + within
	job := newJob("job", p.At("out"), true)
	job.Steps[0].Inputs = []spec.Input{{Path: byAddress + "/in"}}
	Must(t, commit.New(p.Client, job).Check(t.Context()))
	job.Steps[0].Inputs = []spec.Input{{Path: byAddress + "/out"}}
	WantFailure(t, commit.New(p.Client, job).Check(t.Context()), spec.CauseRequest, "holds the input")
}
