package commit

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/data/store/storetest"
	"github.com/shuffled/shuffled/internal/spec"
)

func TestS3ListsNoEmptyStagingFolder(t *testing.T) {
	p := storetest.S3Place(t)
	out := jobAt(p, "job", "out", false)
	out.job.Steps = make([]spec.Step, 2)
	must(t, out.Claim(t.Context()))
	must(t, out.Publish(t.Context(), 0, nil))
	must(t, out.Publish(t.Context(), 1, nil))
	// A folder that holds something must outlast the loss of its marker.
	s, within, err := p.Client.Locate(out.path)
	must(t, err)
	s.(*store.Bucket).DeleteFolderMarkers(t.Context(), within, store.Dir(within))
	if files, err := p.Client.List(t.Context(), out.path); p.Names(files) != "out/_SUCCESS" {
		t.Errorf("the output lists %q, %v", p.Names(files), err)
	}
}

func TestS3ErrorInsideAGoodReply(t *testing.T) {
	p := storetest.S3Place(t)
	lying := p.Through(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		if r.Method == http.MethodPost && r.URL.Query().Has("uploadId") {
			_, _ = io.WriteString(w, "  <Error><Code>InvalidPart</Code><Message>no</Message></Error>")
			return
		}
		s3.ServeHTTP(w, r)
	})
	wantFailure(t, runJob(t.Context(), jobAt(lying, "job", "out", false), 1), spec.CauseTask, "InvalidPart")
	if _, marked := p.Contents()["out/_SUCCESS"]; marked {
		t.Error("_SUCCESS stands without the part")
	}
	must(t, recoverAt(t.Context(), p.Client, p.At("out")))
	wantFiles(t, p.Contents(), map[string]string{"out/_SUCCESS": "", "out/part-r-00000": "job0"})
}

func TestS3LateDeleteSparesALaterJob(t *testing.T) {
	for _, late := range []string{"/part-r-00001", "/_temporary/owner"} {
		p := storetest.S3Place(t)
		p.Write("out/part-r-00001", "old")
		later := jobAt(p, "later", "out", true)
		var stalled atomic.Bool
		stalling := p.Through(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
			if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, late) && !stalled.Swap(true) {
				if err := errors.Join(runJob(t.Context(), jobAt(p, "next", "out", true), 2), later.Claim(t.Context())); err != nil {
					t.Error(err)
				}
			}
			s3.ServeHTTP(w, r)
		})
		_ = runJob(t.Context(), jobAt(stalling, "first", "out", true), 1)
		got := p.Contents()
		if got["out/part-r-00001"] != "next1" || !strings.Contains(got["out/_temporary/owner"], "later") {
			t.Errorf("after a late delete of %s: %q", late, got)
		}
		must(t, later.Abort(t.Context()))
	}
}

func TestS3RunDiesAtEveryChange(t *testing.T) {
	everyOperation(t, func(n int) bool {
		p := storetest.S3Place(t)
		before := map[string]string{"out/_SUCCESS": "", "out/part-r-00000": "old", "out/part-r-00007": "old"}
		after := map[string]string{"out/_SUCCESS": "", "out/part-r-00000": "new0", "out/part-r-00001": "new1"}
		for name, content := range before {
			p.Write(name, content)
		}
		dying, hit := dyingAt(p, n)
		_ = new(progress).advance(t.Context(), jobAt(dying, "new", "out", true), deadProcess())

		seen := p.Contents()
		maps.DeleteFunc(seen, func(name, _ string) bool { return store.Dir("/"+name) != "/out" })
		if _, marked := seen["out/_SUCCESS"]; marked && !maps.Equal(seen, before) {
			wantFiles(t, seen, after)
		}
		must(t, recoverAt(t.Context(), p.Client, p.At("out")))
		if got := p.Contents(); !maps.Equal(seen, before) || !maps.Equal(got, before) {
			wantFiles(t, got, after)
		}
		return hit()
	})
}

// dyingAt returns the same place for a client whose requests all fail from its nth change on, and whether it got that far.
func dyingAt(p *storetest.Place, n int) (*storetest.Place, func() bool) {
	var changes atomic.Int64
	dying := p.Through(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			changes.Add(1)
		}
		if changes.Load() >= int64(n) {
			w.WriteHeader(http.StatusTeapot)
			return
		}
		s3.ServeHTTP(w, r)
	})
	return dying, func() bool { return changes.Load() >= int64(n) }
}
