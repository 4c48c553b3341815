package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func TestCommandsAskS3ForEncryptionAndACL(t *testing.T) {
	const hadoop = "-D fs.s3a.encryption.algorithm=SSE-KMS -D fs.s3a.encryption.key=other -D fs.s3a.bucket.bucket.encryption.key=mine -D fs.s3a.acl.default=Private"
	for command, status := range map[string]int{
		"run sort in -o s3://bucket/out -D s3.encryption=SSE-KMS -D fs.s3a.encryption.key=mine -D s3.acl=private": exitRequest,
		"hadoop streaming " + hadoop + " -input in -output s3a://bucket/out -mapper cat":                          5,
		"hadoop fs " + hadoop + " -put in s3a://bucket/out":                                                       exitFailed,
	} {
		t.Run(command, func(t *testing.T) {
			var asked atomic.Value
			emptyAndReadOnly := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.Method == http.MethodPut, r.Method == http.MethodPost:
					const name = "X-Amz-Server-Side-Encryption"
					asked.Store(r.Header.Get(name) + " " + r.Header.Get(name+"-Aws-Kms-Key-Id") + " " + r.Header.Get("X-Amz-Acl"))
					w.WriteHeader(http.StatusForbidden)
				case r.URL.Path == "/bucket/":
					_, _ = io.WriteString(w, "<ListBucketResult/>")
				default:
					w.WriteHeader(http.StatusNotFound)
				}
			}))
			defer emptyAndReadOnly.Close()
			u := newUser(t)
			u.write("in", "a\n")
			u.env = append(u.env, "AWS_ENDPOINT_URL="+emptyAndReadOnly.URL, "AWS_REGION=here")
			u.wait(u.start(strings.Fields(command)...), status, "://bucket")
			if got := asked.Load(); got != "aws:kms mine private" {
				t.Errorf("the write asked for %q", got)
			}
		})
	}
}
