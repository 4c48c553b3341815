package store_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/shuffled/shuffled/internal/data/store/storetest"
	"github.com/shuffled/shuffled/internal/spec"
)

// useSite writes a core-site.xml with the given NAME=VALUE properties below fs.s3a.
func useSite(t *testing.T, properties string) {
	var xml string
	for property := range strings.FieldsSeq(properties) {
		name, value, _ := strings.Cut(property, "=")
		xml += fmt.Sprintf("<property><name>fs.s3a.%s</name><value>%s</value></property>", name, value)
	}
	dir := t.TempDir()
	Must(t, os.WriteFile(dir+"/core-site.xml", []byte("<configuration>"+xml+"</configuration>"), 0o600))
	t.Setenv("HADOOP_CONF_DIR", dir)
}

func TestS3RulesFromHadoopsFiles(t *testing.T) {
	const kms = "encryption.algorithm=SSE-KMS encryption.key=k "
	for _, test := range []struct {
		site      string
		job, want spec.S3Rules
	}{
		{site: "fast.upload=true bucket.other.encryption.algorithm=SSE-C access.key=hush"},
		{site: kms + "acl.default=BucketOwnerFullControl", want: spec.S3Rules{Encryption: "aws:kms", Key: "k", ACL: "bucket-owner-full-control"}},
		{site: kms + "bucket.test.server-side-encryption.key=own", want: spec.S3Rules{Encryption: "aws:kms", Key: "own"}},
		{site: kms + "server-side-encryption-algorithm=AES256", job: spec.S3Rules{Key: "job"}, want: spec.S3Rules{Encryption: "aws:kms", Key: "job"}},
		{site: kms, job: spec.S3Rules{Encryption: "AES256"}, want: spec.S3Rules{Encryption: "AES256"}},
	} {
		m := newMockAWS(t, nil)
		useSite(t, test.site)
		m.Client.Configure().Files.S3 = test.job
		if got, err := m.Client.S3Rules(m.Root); got != test.want || err != nil {
			t.Errorf("%s gives %+v, %v", test.site, got, err)
		}
	}
}

func TestS3RefusesWhatItCannotHonour(t *testing.T) {
	for site, mention := range map[string]string{
		"encryption.algorithm=SSE-C encryption.key=hush": "SSE-C",
		"bucket.test.encryption.algorithm=CSE-KMS":       "CSE-KMS",
		"encryption.key=hush":                            "must be SSE-KMS",
		"acl.default=Secret":                             "bucket-owner-read",
		"access.key=hush":                                "AWS_ACCESS_KEY_ID",
		"assumed.role.arn=arn":                           "role_arn",
		"connection.ssl.enabled=true":                    "https://",
		"create.header.x-amz-tagging=hush":               "fs.s3a.create.header.x-amz-tagging",
	} {
		m := newMockAWS(t, nil)
		m.useProfile("")
		useSite(t, site)
		_, err := m.expand("in")
		WantFailure(t, err, spec.CauseRequest, mention)
		if strings.Contains(err.Error(), "hush") || m.signers() != "" {
			t.Errorf("%s: %v, after requests by %q", site, err, m.signers())
		}
	}
}

// startsObject reports whether a request is a PutObject, a CopyObject or a CreateMultipartUpload.
func startsObject(r *http.Request) bool {
	return r.Method == http.MethodPut && !r.URL.Query().Has("uploadId") || r.Method == http.MethodPost && r.URL.Query().Has("uploads")
}

func TestS3ProtectsEveryNewObject(t *testing.T) {
	p := S3Place(t)
	useSite(t, "encryption.algorithm=AES256 acl.default=BucketOwnerFullControl")
	var started atomic.Int64
	watched := p.Through(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		got := r.Header.Get("X-Amz-Server-Side-Encryption") + r.Header.Get("X-Amz-Acl")
		if startsObject(r) {
			started.Add(1)
		}
		if want := map[bool]string{true: "AES256bucket-owner-full-control"}[startsObject(r)]; got != want {
			t.Errorf("%s %s asks for %q, want %q", r.Method, r.URL, got, want)
		}
		s3.ServeHTTP(w, r)
	})
	Must(t, runJob(t.Context(), jobAt(watched, "job", "out", false)))
	Must(t, watched.Client.Mkdir(t.Context(), p.At("made")))
	watched.Write("file", "content")
	Must(t, watched.Client.Rename(t.Context(), p.At("out"), p.At("moved")))
	WantFiles(t, p.Contents(), map[string]string{"moved/_SUCCESS": "", "moved/part-r-00000": "job0", "file": "content"})
	if started.Load() < 9 {
		t.Errorf("only %d objects were started", started.Load())
	}
}

func TestS3MoveKeepsTheKey(t *testing.T) {
	m := newMockAWS(t, map[string]string{"from": "a"})
	useSite(t, "")
	m.Client.Configure().Files.S3 = spec.S3Rules{Encryption: "aws:kms:dsse", Context: "team = red"}
	var got string
	m.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		const name = "X-Amz-Server-Side-Encryption"
		w.Header().Set(name, "aws:kms")
		w.Header().Set(name+"-Aws-Kms-Key-Id", "own")
		if !startsObject(r) {
			return false
		}
		context, _ := base64.StdEncoding.DecodeString(r.Header.Get(name + "-Context"))
		got = fmt.Sprintf("%s %s %s", r.Header.Get(name), r.Header.Get(name+"-Aws-Kms-Key-Id"), context)
		return refuseWith(w, http.StatusForbidden, "AccessDenied")
	}
	err := m.Client.Rename(t.Context(), m.At("from"), m.At("to"))
	if want := `aws:kms:dsse own {"team":"red"}`; got != want || err == nil {
		t.Errorf("the copy asked for %q, want %q; %v", got, want, err)
	}
	WantFiles(t, m.objects, map[string]string{"from": "a"})
}

func TestS3MoveKeepsTheSourceOfAFailedCopy(t *testing.T) {
	m := newMockAWS(t, map[string]string{"from": "a"})
	m.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		return startsObject(r) && refuseWith(w, http.StatusOK, "InvalidRequest")
	}
	if err := m.Client.Rename(t.Context(), m.At("from"), m.At("to")); err == nil {
		t.Error("an error inside a good reply counted as a copy")
	}
	WantFiles(t, m.objects, map[string]string{"from": "a"})
}
