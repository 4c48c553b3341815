// Package storetest gives tests an empty folder in each kind of store. S3 and HDFS need scripts/test-stores.sh.
package storetest

import (
	"context"
	"errors"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// A Place is an empty folder in a real store.
type Place struct {
	*testing.T
	Client *store.Client
	Root   string
}

var places = []struct {
	name string
	make func(*testing.T) *Place
}{
	{"plain", PlainPlace}, {"share", sharePlace}, {"own share", ownSharePlace}, {"s3", S3Place}, {"hdfs", HDFSPlace},
}

func EachPlace(t *testing.T, test func(*Place)) {
	for _, kind := range places {
		t.Run(kind.name, func(t *testing.T) { test(kind.make(t)) })
	}
}

func NewPlace(t *testing.T, options store.Options, root string) *Place {
	p := &Place{t, store.New(options), root}
	t.Cleanup(func() { Must(t, p.Client.Close()) })
	return p
}

func PlainPlace(t *testing.T) *Place { return NewPlace(t, store.Options{}, t.TempDir()) }

func ServeTLS(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // spare connections end in mid-handshake
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// ServeShares starts one node for each name, and returns the options that reach them.
func ServeShares(t *testing.T, shares map[string][]store.Share) store.Options {
	options := store.Options{Peers: map[string]string{}}
	for name, shares := range shares {
		server := ServeTLS(t, store.ShareHandler(shares))
		options.Peers[name], options.Transport = server.Listener.Addr().String(), server.Client().Transport
	}
	return options
}

func sharePlace(t *testing.T) *Place {
	dir := t.TempDir()
	return NewPlace(t, ServeShares(t, map[string][]store.Share{"n1": {{Dir: dir}}}), "node://n1"+dir)
}

func ownSharePlace(t *testing.T) *Place {
	dir := t.TempDir()
	return NewPlace(t, store.Options{Self: "n1", Shares: []store.Share{{Dir: dir}}}, "node://n1/"+store.Base(dir))
}

// testServer returns a variable that scripts/test-stores.sh prints.
func testServer(t *testing.T, variable string) string {
	value := os.Getenv(variable)
	if value == "" {
		t.Skipf("%s is not set: scripts/test-stores.sh starts the server", variable)
	}
	return value
}

func UseS3(t *testing.T, endpoint string) {
	none := filepath.Join(t.TempDir(), "none")
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL_S3": endpoint, "AWS_REGION": "us-east-1", "AWS_CONFIG_FILE": none, "AWS_SHARED_CREDENTIALS_FILE": none,
		"AWS_ACCESS_KEY_ID": "shuffled-test", "AWS_SECRET_ACCESS_KEY": "shuffled-test", "AWS_SESSION_TOKEN": "",
		"AWS_PROFILE": "", "AWS_EC2_METADATA_SERVICE_ENDPOINT": endpoint,
	} {
		t.Setenv(name, value)
	}
}

func S3Place(t *testing.T) *Place {
	UseS3(t, testServer(t, "SHUFFLED_TEST_S3"))
	return RemotePlace(t, "s3://test/")
}

func HDFSPlace(t *testing.T) *Place {
	t.Setenv("HADOOP_CONF_DIR", testServer(t, "SHUFFLED_TEST_HDFS"))
	t.Setenv("HADOOP_USER_NAME", "tester")
	return RemotePlace(t, "hdfs:///")
}

func RemotePlace(t *testing.T, top string) *Place {
	root, err := store.Resolve(top + store.NewID())
	Must(t, err)
	p := NewPlace(t, store.Options{}, root)
	t.Cleanup(func() { Must(t, store.IgnoreMissing(p.Client.Remove(context.Background(), root))) })
	return p
}

func (p *Place) At(name string) string { return store.Join(p.Root, name) }

func (p *Place) Write(name, content string) {
	p.Helper()
	w, err := p.Client.Create(p.Context(), p.At(name))
	Must(p, err)
	_, err = io.WriteString(w, content)
	Must(p, err)
	Must(p, w.Close())
}

func (p *Place) File(name string) store.File {
	p.Helper()
	file, err := p.Client.Stat(p.Context(), p.At(name))
	Must(p, err)
	return file
}

func (p *Place) Read(file store.File, offset, expect int64) (string, error) {
	r, err := p.Client.Open(p.Context(), file, offset, expect)
	if err != nil {
		return "", err
	}
	defer r.Close()
	content, err := io.ReadAll(r)
	return string(content), err
}

// Contents returns all files by their names below the root. An empty folder counts, but not in S3, where an
// unfinished upload does.
func (p *Place) Contents() map[string]string {
	p.Helper()
	s, within, err := p.Client.Locate(p.Root)
	Must(p, err)
	b, isS3 := s.(*store.Bucket)
	all := map[string]string{}
	var walk func(dir string)
	walk = func(dir string) {
		entries, err := p.Client.List(p.Context(), dir)
		Must(p, store.IgnoreMissing(err))
		if len(entries) == 0 && dir != p.Root && !isS3 {
			all[p.Relative(dir)+"/"] = ""
		}
		for _, entry := range entries {
			if entry.Dir {
				walk(entry.Path)
			} else {
				all[p.Relative(entry.Path)], err = p.Read(entry, 0, 0)
				Must(p, err)
			}
		}
	}
	walk(p.Root)
	if isS3 {
		uploads, err := b.Uploads(p.Context(), store.Join(within, ""))
		Must(p, err)
		for _, u := range uploads {
			all["upload of "+u.Path] = ""
		}
	}
	return all
}

func (p *Place) Relative(path string) string { return strings.TrimPrefix(path, p.Root+"/") }

func (p *Place) Names(files []store.File) string {
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = p.Relative(file.Path)
	}
	return strings.Join(names, " ")
}

// Through returns the same place in S3, reached through a proxy that may interfere.
func (p *Place) Through(interfere func(w http.ResponseWriter, r *http.Request, s3 http.Handler)) *Place {
	target, err := url.Parse(os.Getenv("SHUFFLED_TEST_S3"))
	Must(p, err)
	transport := &http.Transport{}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.ErrorLog = transport, log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { interfere(w, r, proxy) }))
	p.Cleanup(transport.CloseIdleConnections)
	p.Cleanup(server.Close)

	p.Setenv("AWS_ENDPOINT_URL_S3", server.URL)
	defer p.Setenv("AWS_ENDPOINT_URL_S3", target.String())
	other := NewPlace(p.T, store.Options{}, p.Root)
	_, _, err = other.Client.Locate(p.Root)
	Must(p, err)
	return other
}

func RandomText(size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return string(content)
}

func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func WantFailure(t testing.TB, err error, cause spec.Cause, mentions ...string) {
	t.Helper()
	failure, ok := errors.AsType[*spec.Failure](err)
	if !ok || failure.Cause != cause {
		t.Fatalf("got %#v, want a failure of cause %q", err, cause)
	}
	for _, mention := range mentions {
		if !strings.Contains(failure.Message, mention) {
			t.Fatalf("%q does not mention %q", failure.Message, mention)
		}
	}
}

func WantFiles(t testing.TB, got, want map[string]string) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Fatalf("got  %.200q\nwant %.200q", got, want)
	}
}
