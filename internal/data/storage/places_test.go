package storage

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A place is an empty folder in a real store.
type place struct {
	*testing.T
	client *Client
	root   string
}

var places = []struct {
	name string
	make func(*testing.T) *place
}{
	{"plain", plainPlace}, {"share", sharePlace}, {"own share", ownSharePlace}, {"s3", s3Place}, {"hdfs", hdfsPlace},
}

func eachPlace(t *testing.T, test func(*place)) {
	for _, kind := range places {
		t.Run(kind.name, func(t *testing.T) { test(kind.make(t)) })
	}
}

func newPlace(t *testing.T, options Options, root string) *place {
	p := &place{t, New(options), root}
	t.Cleanup(func() { must(t, p.client.Close()) })
	return p
}

func plainPlace(t *testing.T) *place { return newPlace(t, Options{}, t.TempDir()) }

func serveTLS(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // spare connections end in mid-handshake
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// serveShares starts one node for each name, and returns the options that reach them.
func serveShares(t *testing.T, shares map[string][]Share) Options {
	options := Options{Peers: map[string]string{}}
	for name, shares := range shares {
		server := serveTLS(t, ShareHandler(shares))
		options.Peers[name], options.Transport = server.Listener.Addr().String(), server.Client().Transport
	}
	return options
}

func sharePlace(t *testing.T) *place {
	dir := t.TempDir()
	return newPlace(t, serveShares(t, map[string][]Share{"n1": {{Dir: dir}}}), "node://n1"+dir)
}

func ownSharePlace(t *testing.T) *place {
	dir := t.TempDir()
	return newPlace(t, Options{Self: "n1", Shares: []Share{{Dir: dir}}}, "node://n1/"+Base(dir))
}

// testServer returns a variable that scripts/test-stores.sh prints.
func testServer(t *testing.T, variable string) string {
	value := os.Getenv(variable)
	if value == "" {
		t.Skipf("%s is not set: scripts/test-stores.sh starts the server", variable)
	}
	return value
}

func useS3(t *testing.T, endpoint string) {
	none := filepath.Join(t.TempDir(), "none")
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL_S3": endpoint, "AWS_REGION": "us-east-1", "AWS_CONFIG_FILE": none, "AWS_SHARED_CREDENTIALS_FILE": none,
		"AWS_ACCESS_KEY_ID": "shuffled-test", "AWS_SECRET_ACCESS_KEY": "shuffled-test", "AWS_SESSION_TOKEN": "",
		"AWS_PROFILE": "", "AWS_EC2_METADATA_SERVICE_ENDPOINT": endpoint,
	} {
		t.Setenv(name, value)
	}
}

func s3Place(t *testing.T) *place {
	useS3(t, testServer(t, "SHUFFLED_TEST_S3"))
	return remotePlace(t, "s3://test/")
}

func hdfsPlace(t *testing.T) *place {
	t.Setenv("HADOOP_CONF_DIR", testServer(t, "SHUFFLED_TEST_HDFS"))
	t.Setenv("HADOOP_USER_NAME", "tester")
	return remotePlace(t, "hdfs:///")
}

func remotePlace(t *testing.T, top string) *place {
	root, err := Resolve(top + newNonce())
	must(t, err)
	p := newPlace(t, Options{}, root)
	t.Cleanup(func() { must(t, unlessMissing(p.client.Remove(context.Background(), root))) })
	return p
}

func (p *place) at(name string) string { return Join(p.root, name) }

func (p *place) write(name, content string) {
	p.Helper()
	w, err := p.client.Create(p.Context(), p.at(name))
	must(p, err)
	_, err = io.WriteString(w, content)
	must(p, err)
	must(p, w.Close())
}

func (p *place) file(name string) File {
	p.Helper()
	file, err := p.client.Stat(p.Context(), p.at(name))
	must(p, err)
	return file
}

func (p *place) read(file File, offset, expect int64) (string, error) {
	r, err := p.client.Open(p.Context(), file, offset, expect)
	if err != nil {
		return "", err
	}
	defer r.Close()
	content, err := io.ReadAll(r)
	return string(content), err
}

// contents returns all files by their names below the root. An empty folder counts, but not in S3, where an
// unfinished upload does.
func (p *place) contents() map[string]string {
	p.Helper()
	s, within, err := p.client.locate(p.root)
	must(p, err)
	b, isS3 := s.(*bucket)
	all := map[string]string{}
	var walk func(dir string)
	walk = func(dir string) {
		entries, err := p.client.List(p.Context(), dir)
		must(p, unlessMissing(err))
		if len(entries) == 0 && dir != p.root && !isS3 {
			all[p.relative(dir)+"/"] = ""
		}
		for _, entry := range entries {
			if entry.Dir {
				walk(entry.Path)
			} else {
				all[p.relative(entry.Path)], err = p.read(entry, 0, 0)
				must(p, err)
			}
		}
	}
	walk(p.root)
	if isS3 {
		uploads, err := b.uploads(p.Context(), within)
		must(p, err)
		for _, u := range uploads {
			all["upload of "+u.Path] = ""
		}
	}
	return all
}

func (p *place) relative(path string) string { return strings.TrimPrefix(path, p.root+"/") }

func (p *place) names(files []File) string {
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = p.relative(file.Path)
	}
	return strings.Join(names, " ")
}

func (p *place) job(id, output string, overwrite bool) *Output {
	return p.client.Output(newJob(id, p.at(output), overwrite))
}
