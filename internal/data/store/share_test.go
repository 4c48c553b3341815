package store_test

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/shuffled/shuffled/internal/data/commit"
	. "github.com/shuffled/shuffled/internal/data/store"
	. "github.com/shuffled/shuffled/internal/data/store/storetest"
	"github.com/shuffled/shuffled/internal/spec"
)

func TestNothingLeadsOutOfAShare(t *testing.T) {
	disk := PlainPlace(t)
	for _, name := range []string{"secret/key", "share/ok", "share/fixed/file", "share-too/key"} {
		disk.Write(name, name)
	}
	Must(t, os.Symlink("../secret", disk.At("share/relative")))
	Must(t, os.Symlink(disk.At("secret"), disk.At("share/absolute")))
	before := disk.Contents()
	shares := []Share{{Dir: disk.At("share")}, {Dir: disk.At("share/fixed"), ReadOnly: true}}
	client := NewPlace(t, ServeShares(t, map[string][]Share{"n1": shares}), "").Client
	ctx, key := t.Context(), disk.File("secret/key")

	for _, dir := range []string{
		disk.At("secret"), disk.At("share-too"), disk.At("share/../secret"), "/share/../secret", "/share/relative", "/share/absolute",
	} {
		key.Path = "node://n1" + dir + "/key"
		_, statErr := client.Stat(ctx, key.Path)
		_, listErr := client.List(ctx, Dir(key.Path))
		_, readErr := (&Place{T: t, Client: client}).Read(key, 0, 0)
		_, createErr := client.Create(ctx, key.Path)
		errs := []error{
			statErr, listErr, readErr, createErr, client.Remove(ctx, key.Path), client.Mkdir(ctx, key.Path+"2"),
			client.Rename(ctx, key.Path, "node://n1/share/got"), client.Rename(ctx, "node://n1/share/ok", key.Path+"2"),
		}
		if slices.Contains(errs, nil) {
			t.Errorf("%s is within reach: %v", dir, errs)
		}
	}
	for _, path := range []string{"node://n1/share/fixed/file", "node://n1/fixed/file"} {
		if _, err := client.Stat(ctx, path); err != nil {
			t.Error(err)
		}
		if err := client.Remove(ctx, path); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("removing %s: %v", path, err)
		}
	}
	if client.Remove(ctx, "node://n1/share") == nil || client.Rename(ctx, "node://n1/share/ok", "node://n1/fixed/ok") == nil {
		t.Error("a share was removed, or a read-only one written")
	}
	WantFailure(t, commit.New(client, newJob("job", "node://n1/fixed/out", false)).Claim(ctx), spec.CauseRequest, "read-only")
	WantFailure(t, commit.New(client, newJob("job", "node://n1/other/out", false)).Claim(ctx), spec.CauseRequest, "it shares "+shares[0].Dir)
	_, err := client.Expand(ctx, "node://n1/secret", Selection{})
	WantFailure(t, err, spec.CauseRequest, "it shares "+shares[0].Dir)
	WantFiles(t, disk.Contents(), before)
}

func TestEveryNode(t *testing.T) {
	disk := PlainPlace(t)
	for _, name := range []string{"1/logs/a.gz", "1/logs/b.txt", "2/logs/a.gz"} {
		disk.Write(name, name)
	}
	options := ServeShares(t, map[string][]Share{"n1": {{Dir: disk.At("1/logs")}}, "n2": {{Dir: disk.At("2/logs")}}, "n3": nil})
	p := NewPlace(t, options, "node://n1")
	files, err := p.Client.Expand(t.Context(), "node://*/logs/*.gz", Selection{})
	if p.Names(files) != "logs/a.gz node://n2/logs/a.gz" || !slices.Equal(files[1].HostsAt(5), []string{"n2"}) {
		t.Fatalf("got %+v, %v", files, err)
	}
	WantFailure(t, commit.New(p.Client, newJob("job", "node://*/logs/out", false)).Check(t.Context()), spec.CauseRequest, "name one node")
	_, err = p.Client.Expand(t.Context(), "node://n4/logs", Selection{})
	WantFailure(t, err, spec.CauseRequest, "n1, n2, n3")
	_, err = New(Options{}).Expand(t.Context(), "node://n1/logs", Selection{})
	WantFailure(t, err, spec.CauseRequest, "submit")

	options.Peers["n4"] = silentServer(t)
	_, err = New(options).Expand(t.Context(), "node://*/logs/*.gz", Selection{})
	WantFailure(t, err, spec.CauseUnavailable, "node n4")
}

func TestEveryNodeLeavesNoShareOut(t *testing.T) {
	disk := PlainPlace(t)
	disk.Write("1/logs/a.gz", "")
	disk.Write("2/logs/b.gz", "")
	first, second := Share{Dir: disk.At("1/logs")}, Share{Dir: disk.At("2/logs")}
	for says, shares := range map[string][]Share{
		"write it in full":       {first, second},
		"is missing on its node": {{Dir: disk.At("3/logs")}},
	} {
		client := NewPlace(t, ServeShares(t, map[string][]Share{"n1": {first}, "n2": shares}), "node://n1").Client
		for _, input := range []string{"node://*/logs/*.gz", "node://*/logs"} {
			_, err := client.Expand(t.Context(), input, Selection{})
			WantFailure(t, err, spec.CauseRequest, "node://n2", says)
		}
	}
	client := NewPlace(t, ServeShares(t, map[string][]Share{"n1": {first, second}}), "node://n1").Client
	if files, err := client.Expand(t.Context(), "node://*"+second.Dir, Selection{}); len(files) != 1 {
		t.Errorf("by its full path: got %+v, %v", files, err)
	}
}

// cutWriter ends a reply after some bytes.
type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Write(p []byte) (int, error) {
	if len(p) <= w.left {
		w.left -= len(p)
		return w.ResponseWriter.Write(p)
	}
	_, _ = w.ResponseWriter.Write(p[:w.left])
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	panic(http.ErrAbortHandler)
}

func placeBehind(t *testing.T, dir string, handler http.HandlerFunc) *Place {
	server := ServeTLS(t, handler)
	return NewPlace(t, Options{Peers: map[string]string{"n1": server.Listener.Addr().String()}, Transport: server.Client().Transport}, "node://n1"+dir)
}

func TestShareReadResumes(t *testing.T) {
	disk, content := PlainPlace(t), RandomText(1<<20)
	disk.Write("f", content)
	handler := ShareHandler([]Share{{Dir: disk.Root}})
	var cutAt atomic.Int64
	cutAt.Store(200_000)
	p := placeBehind(t, disk.Root, func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(&cutWriter{w, int(cutAt.Load())}, r)
	})
	file := p.File("f")
	if got, err := p.Read(file, 7, 0); got != content[7:] || err != nil {
		t.Fatalf("got %d bytes, %v", len(got), err)
	}
	cutAt.Store(0)
	_, err := p.Read(file, 0, 0)
	WantFailure(t, err, spec.CauseUnavailable, "node n1")
}

func TestPartFailsIfItsNodeRestarts(t *testing.T) {
	shares := []Share{{Dir: t.TempDir()}}
	var handler atomic.Value
	handler.Store(ShareHandler(shares))
	p := placeBehind(t, shares[0].Dir, func(w http.ResponseWriter, r *http.Request) { handler.Load().(http.Handler).ServeHTTP(w, r) })
	out := jobAt(p, "job", "out", false)
	Must(t, out.Claim(t.Context()))
	part, err := out.Stage(t.Context(), 0, "part-0")
	Must(t, err)
	_, err = part.Write(make([]byte, ShareChunk))
	Must(t, err)
	handler.Store(ShareHandler(shares))
	_, err = part.Finish(0)
	WantFailure(t, err, spec.CauseTask, "restarted")
}

// silentServer returns an address that hangs up on every caller.
func silentServer(t *testing.T) string {
	listener := httptest.NewUnstartedServer(nil).Listener
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	return listener.Addr().String()
}
