package storage

import (
	"errors"
	"io"
	"io/fs"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
)

func TestS3SettingsFromFiles(t *testing.T) {
	var signature atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signature.Store(r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusForbidden)
	}))
	defer server.Close()
	useS3(t, server.URL)
	for _, name := range []string{"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"} {
		t.Setenv(name, "")
	}
	t.Setenv("AWS_PROFILE", "work")
	for variable, content := range map[string]string{
		"AWS_CONFIG_FILE":             "[profile work]\nregion = eu-north-1\n",
		"AWS_SHARED_CREDENTIALS_FILE": "[work]\naws_access_key_id = THEKEY\naws_secret_access_key = hush\n",
	} {
		t.Setenv(variable, t.TempDir()+"/file")
		must(t, os.WriteFile(os.Getenv(variable), []byte(content), 0o600))
	}
	_, err := newPlace(t, Options{}, "").client.Expand(t.Context(), "s3://test/in", Selection{})
	wantFailure(t, err, spec.CauseRequest, "s3://test/in", "credentials")
	if got, _ := signature.Load().(string); !strings.Contains(got, "THEKEY/") || !strings.Contains(got, "/eu-north-1/") {
		t.Errorf("the request was signed %q", got)
	}
}

func TestS3KeyThatIsNoPathIsNotListed(t *testing.T) {
	for _, name := range []string{"", ".", ".."} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "<ListBucketResult><CommonPrefixes><Prefix>in/"+name+"/</Prefix></CommonPrefixes></ListBucketResult>")
		}))
		defer server.Close()
		useS3(t, server.URL)
		_, err := newPlace(t, Options{}, "").client.List(t.Context(), "s3://test/in")
		wantFailure(t, err, spec.CauseRequest, "s3://test/in/"+name+"/", "no path")
	}
}

func TestSilentS3(t *testing.T) {
	useS3(t, "http://"+silentServer(t))
	_, err := newPlace(t, Options{}, "").client.Expand(t.Context(), "s3://test/in", Selection{})
	wantFailure(t, err, spec.CauseUnavailable, "s3://test")
}

func TestS3Refusals(t *testing.T) {
	p := s3Place(t)
	_, err := p.client.Expand(t.Context(), "s3://no-such-bucket/in", Selection{})
	wantFailure(t, err, spec.CauseRequest, "does not exist")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	if _, err := newPlace(t, Options{}, "").client.Stat(t.Context(), p.root); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("a wrong key gives %v", err)
	}
}

// through returns the same place in S3, reached through a proxy that may interfere.
func (p *place) through(interfere func(w http.ResponseWriter, r *http.Request, s3 http.Handler)) *place {
	target, err := url.Parse(os.Getenv("SHUFFLED_TEST_S3"))
	must(p, err)
	transport := &http.Transport{}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.ErrorLog = transport, log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { interfere(w, r, proxy) }))
	p.Cleanup(transport.CloseIdleConnections)
	p.Cleanup(server.Close)

	p.Setenv("AWS_ENDPOINT_URL_S3", server.URL)
	defer p.Setenv("AWS_ENDPOINT_URL_S3", target.String())
	other := newPlace(p.T, Options{}, p.root)
	_, _, err = other.client.locate(p.root)
	must(p, err)
	return other
}

func TestS3ReadResumes(t *testing.T) {
	p, content := s3Place(t), randomText(1<<20)
	p.write("f", content)
	cut := p.through(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) { s3.ServeHTTP(&cutWriter{w, 200_000}, r) })
	if got, err := cut.read(p.file("f"), 7, 0); got != content[7:] || err != nil {
		t.Fatalf("got %d bytes, %v", len(got), err)
	}
}

func TestS3ListsNoEmptyStagingFolder(t *testing.T) {
	p := s3Place(t)
	out := p.job("job", "out", false)
	out.job.Steps = make([]spec.Step, 2)
	must(t, out.Claim(t.Context()))
	must(t, out.Publish(t.Context(), 0, nil))
	must(t, out.Publish(t.Context(), 1, nil))
	// A folder that holds something must outlast the loss of its marker.
	s, within, err := p.client.locate(out.path)
	must(t, err)
	s.(*bucket).forget(t.Context(), within, Dir(within))
	if files, err := p.client.List(t.Context(), out.path); p.names(files) != "out/_SUCCESS" {
		t.Errorf("the output lists %q, %v", p.names(files), err)
	}
}

func TestS3ErrorInsideAGoodReply(t *testing.T) {
	p := s3Place(t)
	lying := p.through(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		if r.Method == http.MethodPost && r.URL.Query().Has("uploadId") {
			_, _ = io.WriteString(w, "  <Error><Code>InvalidPart</Code><Message>no</Message></Error>")
			return
		}
		s3.ServeHTTP(w, r)
	})
	wantFailure(t, runJob(t.Context(), lying.job("job", "out", false), 1), spec.CauseTask, "InvalidPart")
	if _, marked := p.contents()["out/_SUCCESS"]; marked {
		t.Error("_SUCCESS stands without the part")
	}
	must(t, p.client.recover(t.Context(), p.at("out")))
	wantFiles(t, p.contents(), map[string]string{"out/_SUCCESS": "", "out/part-r-00000": "job0"})
}

func TestS3LateDeleteSparesALaterJob(t *testing.T) {
	for _, late := range []string{"/part-r-00001", "/_temporary/owner"} {
		p := s3Place(t)
		p.write("out/part-r-00001", "old")
		later := p.job("later", "out", true)
		var stalled atomic.Bool
		stalling := p.through(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
			if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, late) && !stalled.Swap(true) {
				if err := errors.Join(runJob(t.Context(), p.job("next", "out", true), 2), later.Claim(t.Context())); err != nil {
					t.Error(err)
				}
			}
			s3.ServeHTTP(w, r)
		})
		_ = runJob(t.Context(), stalling.job("first", "out", true), 1)
		got := p.contents()
		if got["out/part-r-00001"] != "next1" || !strings.Contains(got["out/_temporary/owner"], "later") {
			t.Errorf("after a late delete of %s: %q", late, got)
		}
		must(t, later.Abort(t.Context()))
	}
}

func TestS3RunDiesAtEveryChange(t *testing.T) {
	everyOperation(t, func(n int) bool {
		p := s3Place(t)
		before := map[string]string{"out/_SUCCESS": "", "out/part-r-00000": "old", "out/part-r-00007": "old"}
		after := map[string]string{"out/_SUCCESS": "", "out/part-r-00000": "new0", "out/part-r-00001": "new1"}
		for name, content := range before {
			p.write(name, content)
		}
		var changes atomic.Int64
		dying := p.through(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
			if r.Method != http.MethodGet && r.Method != http.MethodHead {
				changes.Add(1)
			}
			if changes.Load() >= int64(n) {
				w.WriteHeader(http.StatusTeapot)
				return
			}
			s3.ServeHTTP(w, r)
		})
		_ = new(progress).advance(t.Context(), dying.job("new", "out", true), deadProcess())

		seen := p.contents()
		maps.DeleteFunc(seen, func(name, _ string) bool { return Dir("/"+name) != "/out" })
		if _, marked := seen["out/_SUCCESS"]; marked && !maps.Equal(seen, before) {
			wantFiles(t, seen, after)
		}
		must(t, p.client.recover(t.Context(), p.at("out")))
		if got := p.contents(); !maps.Equal(seen, before) || !maps.Equal(got, before) {
			wantFiles(t, got, after)
		}
		return changes.Load() >= int64(n)
	})
}
