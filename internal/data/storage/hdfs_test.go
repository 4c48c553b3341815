package storage

import (
	"io"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
)

func TestNameNodes(t *testing.T) {
	conf := map[string]string{
		"dfs.ha.namenodes.a": "x, y", "dfs.namenode.rpc-address.a.x": "ax:1", "dfs.namenode.rpc-address.a.y": "ay:1",
		"dfs.namenode.rpc-address.b": "b:2",
	}
	for host, want := range map[string][]string{"a": {"ax:1", "ay:1"}, "b": {"b:2"}, "c": {"c:8020"}, "c:9000": {"c:9000"}} {
		if got := nameNodes(conf, host); !slices.Equal(got, want) {
			t.Errorf("%s stands for %q, want %q", host, got, want)
		}
	}
}

func TestBlockHosts(t *testing.T) {
	p := hdfsPlace(t)
	p.write("f", randomText(2<<20+1))
	files, err := p.client.Expand(t.Context(), p.root, Selection{})
	must(t, err)
	if f := files[0]; f.BlockSize != 1<<20 || len(f.Hosts) != 3 || !slices.Contains(f.HostsAt(2<<20), "127.0.0.1") {
		t.Fatalf("got %+v", f)
	}
}

func TestHDFSRefusesAnotherUser(t *testing.T) {
	p := hdfsPlace(t)
	p.write("f", "")
	t.Setenv("HADOOP_USER_NAME", "stranger")
	wantFailure(t, newPlace(t, Options{}, p.root).job("job", "out", false).Claim(t.Context()), spec.CauseRequest, "permission denied")
}

// A claim that loses its draft to a rival must know that from other failures.
func TestAFileThatIsRemovedWhileItIsWrittenIsMissing(t *testing.T) {
	p := hdfsPlace(t)
	p.write("other", "")
	s, path, err := p.client.locate(p.at("f"))
	must(t, err)
	files := s.(fileLayer)
	for _, written := range []int{0, 1, 1 << 20} {
		w, err := files.create(t.Context(), path)
		must(t, err)
		_, err = w.Write(make([]byte, written))
		must(t, err)
		must(t, files.remove(t.Context(), path))
		if _, err = w.Write([]byte("more")); err == nil {
			err = w.finish()
		} else {
			w.discard()
		}
		if !missing(err) {
			t.Errorf("after %d bytes: %v", written, err)
		}
	}
}

func TestAnEncryptedFileIsRefused(t *testing.T) {
	client := hdfsPlace(t).client
	file, err := client.Stat(t.Context(), "hdfs://test/encrypted/file")
	must(t, err)
	reader, err := client.Open(t.Context(), file, 0, 0)
	if err == nil {
		defer reader.Close()
		_, err = io.ReadAll(reader)
	}
	wantFailure(t, err, spec.CauseData, "/encrypted/file", "it is encrypted")
}

func TestNothingIsWrittenInAnErasureCodedFolder(t *testing.T) {
	hdfsPlace(t)
	p := newPlace(t, Options{}, "hdfs://test/striped")
	wantFailure(t, p.job("job", "out", false).Claim(t.Context()), spec.CauseRequest, "/striped/out", "erasure-coded")
	s, path, err := p.client.locate(p.root)
	must(t, err)
	if files, err := s.list(t.Context(), path, ""); len(files) > 0 || err != nil {
		t.Errorf("the folder holds %v, %v", files, err)
	}
}

func TestSilentNameNode(t *testing.T) {
	useHadoopConf(t)
	t.Setenv("HADOOP_USER_NAME", "tester")
	p := newPlace(t, Options{}, "hdfs://"+silentServer(t))
	_, err := p.client.Expand(t.Context(), p.at("in"), Selection{})
	wantFailure(t, err, spec.CauseUnavailable, p.root)
}

func TestKerberosNeedsATicket(t *testing.T) {
	useHadoopConf(t, "hadoop.security.authentication", "kerberos")
	t.Setenv("KRB5_CONFIG", t.TempDir()+"/none")
	p := newPlace(t, Options{}, "hdfs://"+silentServer(t))
	_, err := p.client.Expand(t.Context(), p.at("in"), Selection{})
	wantFailure(t, err, spec.CauseRequest, "kinit")
}
