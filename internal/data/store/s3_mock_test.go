package store_test

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/shuffled/shuffled/internal/data/store"
	. "github.com/shuffled/shuffled/internal/data/store/storetest"
)

// mockAWS stands in for what SeaweedFS cannot show: AWS's own replies, STS and the metadata service. Every bucket
// of it holds the same objects.
type mockAWS struct {
	*Place
	url string

	mu       sync.Mutex
	objects  map[string]string
	requests []*http.Request
	// intercept, if set, may answer a request itself.
	intercept func(w http.ResponseWriter, r *http.Request) bool
}

// newMockAWS points all of AWS's endpoints at a mock, and leaves no other AWS variable but a key.
func newMockAWS(t *testing.T, objects map[string]string) *mockAWS {
	m := &mockAWS{objects: objects}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "HADOOP_") {
			t.Setenv(name, "")
		}
	}
	UseS3(t, server.URL)
	t.Setenv("AWS_ENDPOINT_URL_STS", server.URL+"/sts")
	m.Place, m.url = NewPlace(t, Options{}, "s3://test"), server.URL
	return m
}

func refuseWith(w http.ResponseWriter, status int, code string) bool {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>no</Message></Error>", code)
	return true
}

func (m *mockAWS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, r)
	if m.intercept != nil && m.intercept(w, r) {
		return
	}
	const keys = "<Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>hush</SecretAccessKey><SessionToken>t</SessionToken>" +
		"<Expiration>2999-01-01T00:00:00Z</Expiration></Credentials>"
	name, key, _ := strings.Cut(r.URL.Path[1:], "/")
	content, exists := m.objects[key]
	switch {
	case name == "sts":
		action := r.FormValue("Action")
		fmt.Fprintf(w, "<%sResponse><%[1]sResult>"+keys+"</%[1]sResult></%[1]sResponse>", action, action)
	case name == "latest" && strings.HasSuffix(key, "/machine"):
		_, _ = io.WriteString(w, `{"Code": "Success", "AccessKeyId": "MACHINE", "SecretAccessKey": "hush", "Expiration": "2999-01-01T00:00:00Z"}`)
	case name == "latest":
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "600")
		_, _ = io.WriteString(w, "machine")
	case key == "":
		m.listKeys(w, name, r.FormValue("prefix"), r.FormValue("delimiter"))
	case r.Method == http.MethodPut:
		body, _ := io.ReadAll(r.Body)
		m.objects[key] = string(body)
	case r.Method == http.MethodDelete:
		delete(m.objects, key)
		w.WriteHeader(http.StatusNoContent)
	case !exists:
		refuseWith(w, http.StatusNotFound, "NoSuchKey")
	default:
		w.Header().Set("ETag", `"v"`)
		w.Header().Set("Last-Modified", "Mon, 15 Jun 2020 12:00:00 GMT")
		w.Header().Set("Content-Length", fmt.Sprint(len(content)))
		_, _ = io.WriteString(w, content)
	}
}

func (m *mockAWS) listKeys(w http.ResponseWriter, name, prefix, delimiter string) {
	if strings.HasSuffix(name, "--x-s3") && prefix != "" && !strings.HasSuffix(prefix, "/") {
		refuseWith(w, http.StatusBadRequest, "InvalidRequest")
		return
	}
	var entries []string
	for _, key := range slices.Sorted(maps.Keys(m.objects)) {
		if rest, ok := strings.CutPrefix(key, prefix); !ok {
			continue
		} else if folder, _, deeper := strings.Cut(rest, "/"); deeper && delimiter != "" {
			entries = append(entries, "<CommonPrefixes><Prefix>"+prefix+folder+"/</Prefix></CommonPrefixes>")
		} else {
			entries = append(entries, fmt.Sprintf("<Contents><Key>%s</Key><Size>%d</Size><ETag>v</ETag></Contents>", key, len(m.objects[key])))
		}
	}
	fmt.Fprintf(w, "<ListBucketResult>%s</ListBucketResult>", strings.Join(slices.Compact(entries), ""))
}

// signers returns, without repeats, what the mock was asked: "sts", "metadata", or the key that signed a request to S3.
func (m *mockAWS) signers() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	var seen []string
	for _, r := range m.requests {
		_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
		key, _, _ := strings.Cut(credential, "/")
		service, _, _ := strings.Cut(r.URL.Path[1:], "/")
		seen = append(seen, cmp.Or(map[string]string{"sts": "sts", "latest": "metadata"}[service], key, "anonymous"))
	}
	return strings.Join(slices.Compact(seen), " ")
}

// useProfile replaces the key in the environment by a config file.
func (m *mockAWS) useProfile(config string) {
	path := filepath.Join(m.TempDir(), "config")
	Must(m, os.WriteFile(path, []byte(config), 0o600))
	m.Setenv("AWS_CONFIG_FILE", path)
	m.Setenv("AWS_ACCESS_KEY_ID", "")
	m.Setenv("AWS_SECRET_ACCESS_KEY", "")
}

func (m *mockAWS) expand(input string) (string, error) {
	files, err := m.Client.Expand(m.Context(), m.At(input), Selection{})
	return m.Names(files), err
}

func (m *mockAWS) wantInput(input, want string) {
	m.Helper()
	if got, err := m.expand(input); got != want || err != nil {
		m.Fatalf("%s gives %q, %v; want %q", input, got, err, want)
	}
}
