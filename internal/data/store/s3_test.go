package store_test

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/shuffled/shuffled/internal/data/store"
	. "github.com/shuffled/shuffled/internal/data/store/storetest"
	"github.com/shuffled/shuffled/internal/spec"
)

func TestS3SettingsFromFiles(t *testing.T) {
	var signature atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signature.Store(r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusForbidden)
	}))
	defer server.Close()
	UseS3(t, server.URL)
	for _, name := range []string{"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"} {
		t.Setenv(name, "")
	}
	t.Setenv("AWS_PROFILE", "work")
	for variable, content := range map[string]string{
		"AWS_CONFIG_FILE":             "[profile work]\nregion = eu-north-1\n",
		"AWS_SHARED_CREDENTIALS_FILE": "[work]\naws_access_key_id = THEKEY\naws_secret_access_key = hush\n",
	} {
		t.Setenv(variable, t.TempDir()+"/file")
		Must(t, os.WriteFile(os.Getenv(variable), []byte(content), 0o600))
	}
	_, err := NewPlace(t, Options{}, "").Client.Expand(t.Context(), "s3://test/in", Selection{})
	WantFailure(t, err, spec.CauseRequest, "s3://test/in", "credentials")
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
		UseS3(t, server.URL)
		_, err := NewPlace(t, Options{}, "").Client.List(t.Context(), "s3://test/in")
		WantFailure(t, err, spec.CauseRequest, "s3://test/in/"+name+"/", "no path")
	}
}

func TestSilentS3(t *testing.T) {
	UseS3(t, "http://"+silentServer(t))
	_, err := NewPlace(t, Options{}, "").Client.Expand(t.Context(), "s3://test/in", Selection{})
	WantFailure(t, err, spec.CauseUnavailable, "s3://test")
}

func TestS3Refusals(t *testing.T) {
	p := S3Place(t)
	_, err := p.Client.Expand(t.Context(), "s3://no-such-bucket/in", Selection{})
	WantFailure(t, err, spec.CauseRequest, "does not exist")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	if _, err := NewPlace(t, Options{}, "").Client.Stat(t.Context(), p.Root); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("a wrong key gives %v", err)
	}
}

func TestS3ReadResumes(t *testing.T) {
	p, content := S3Place(t), RandomText(1<<20)
	p.Write("f", content)
	cut := p.Through(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) { s3.ServeHTTP(&cutWriter{w, 200_000}, r) })
	if got, err := cut.Read(p.File("f"), 7, 0); got != content[7:] || err != nil {
		t.Fatalf("got %d bytes, %v", len(got), err)
	}
}
