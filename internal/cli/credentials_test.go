package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func TestTheChecksBeforeAJobUseItsInstanceRole(t *testing.T) {
	for _, command := range []string{
		"run sort s3://bucket/in", "run sort - -o s3://bucket/out", "explain sort s3://bucket/in",
	} {
		t.Run(command, func(t *testing.T) {
			u := newUser(t)
			var signature atomic.Value
			cloud := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/role" {
					fmt.Fprint(w, `{"AccessKeyId": "THEROLE", "SecretAccessKey": "hush", "Expiration": "2999-01-01T00:00:00Z"}`)
					return
				}
				signature.Store(r.Header.Get("Authorization"))
				w.WriteHeader(http.StatusForbidden)
			}))
			defer cloud.Close()
			u.env = append(u.env, "AWS_ENDPOINT_URL="+cloud.URL, "AWS_REGION=here", "AWS_CONTAINER_CREDENTIALS_FULL_URI="+cloud.URL+"/role")
			u.wait(u.start(strings.Fields(command+" -D s3.instance-role=true")...), exitRequest, "s3://bucket")
			if got := fmt.Sprint(signature.Load()); !strings.Contains(got, "Credential=THEROLE/") {
				t.Errorf("the request was signed with %q", got)
			}
		})
	}
}
