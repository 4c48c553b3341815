package store_test

import (
	"net/http"
	"strings"
	"testing"

	. "github.com/shuffled/shuffled/internal/data/store"
	. "github.com/shuffled/shuffled/internal/data/store/storetest"
	"github.com/shuffled/shuffled/internal/spec"
)

func TestS3BucketInAnotherRegion(t *testing.T) {
	for _, status := range []int{http.StatusMovedPermanently, http.StatusBadRequest} {
		m, wrong := newMockAWS(t, map[string]string{"in/a": "a"}), 0
		m.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/") {
				return false
			}
			wrong++
			w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
			return refuseWith(w, status, "PermanentRedirect")
		}
		m.wantInput("in", "in/a")
		if wrong > 2 {
			t.Errorf("%d requests went to the wrong region", wrong)
		}
	}
}

func TestS3ObjectWithAFoldersName(t *testing.T) {
	m := newMockAWS(t, map[string]string{"in": "", "in/a": "a", "both": "b", "both/a": "a", "empty": ""})
	for input, want := range map[string]string{"in": "in/a", "i*": "in/a", "in/*": "in/a", "empty": "empty", "b*": "both both/a", "both/*": "both/a"} {
		m.wantInput(input, want)
	}
	_, err := m.expand("both")
	WantFailure(t, err, spec.CauseRequest, "both an object and a folder")
	Must(t, m.Client.Remove(t.Context(), m.At("in")))
	Must(t, m.Client.Remove(t.Context(), m.At("empty")))
	WantFiles(t, m.objects, map[string]string{"both": "b", "both/a": "a"})
}

func TestS3ConflictIsRetried(t *testing.T) {
	m, conflicts := newMockAWS(t, map[string]string{}), 2
	m.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
		conflicts--
		return conflicts >= 0 && refuseWith(w, http.StatusConflict, "ConditionalRequestConflict")
	}
	s, _, err := m.Client.Locate(m.Root)
	Must(t, err)
	Must(t, s.(*Bucket).PutNew(t.Context(), "/record", []byte("7")))
	WantFiles(t, m.objects, map[string]string{"record": "7"})
}

func TestS3DirectoryBucket(t *testing.T) {
	m := newMockAWS(t, map[string]string{"in/a1": "a", "in/b1": "b", "out/_temporary/old/aaaaaaaaaaaa.upload": "{}"})
	m.Root = "s3://test--use1-az4--x-s3"
	m.wantInput("in/a*", "in/a1")
	Must(t, jobAt(m.Place, "old", "out", false).Abort(t.Context()))
	WantFiles(t, m.objects, map[string]string{"in/a1": "a", "in/b1": "b"})
}

func TestS3UnreadableObjects(t *testing.T) {
	for mention, intercept := range map[string]func(http.ResponseWriter) bool{
		"archived":  func(w http.ResponseWriter) bool { return refuseWith(w, http.StatusForbidden, "InvalidObjectState") },
		"encrypted": func(w http.ResponseWriter) bool { w.Header().Set("X-Amz-Meta-X-Amz-Key-V2", "k"); return false },
	} {
		m := newMockAWS(t, map[string]string{"in": "a"})
		m.intercept = func(w http.ResponseWriter, r *http.Request) bool { return r.Method == http.MethodGet && intercept(w) }
		_, err := m.Read(m.File("in"), 0, 0)
		WantFailure(t, err, spec.CauseData, "s3://test/in", mention)
	}
}
