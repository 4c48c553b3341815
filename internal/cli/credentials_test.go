package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func TestTheClientUsesTheInstanceRoleOnRequest(t *testing.T) {
	const role = "s3.instance-role=true"
	for command, status := range map[string]int{
		"run sort s3://bucket/in -D " + role:                    exitRequest,
		"run sort - -o s3://bucket/out -D " + role:              exitRequest,
		"explain sort s3://bucket/in -D " + role:                exitRequest,
		"run sort s3://bucket/in --config role.yaml":            exitRequest,
		"run sort - -o s3://bucket/out --config role.yaml":      exitRequest,
		"fs --config role.yaml -ls s3://bucket/in":              exitFailed,
		"hadoop fs -D shuffled." + role + " -ls s3://bucket/in": exitFailed,
	} {
		t.Run(command, func(t *testing.T) {
			if got := signature(t, command, status); !strings.Contains(got, "Credential=THEROLE/") {
				t.Errorf("the request was signed with %q", got)
			}
		})
	}
}

func TestACommandCanDeclineTheConfigsInstanceRole(t *testing.T) {
	for setting, signed := range map[string]bool{"other=1": true, "shuffled.s3.instance-role=false": false} {
		t.Run(setting, func(t *testing.T) {
			got := signature(t, "hadoop fs -D "+setting+" -ls s3://bucket/in", exitFailed, "SHUFFLED_CONFIG=role.yaml")
			if strings.Contains(got, "THEROLE") != signed {
				t.Errorf("the request was signed with %q", got)
			}
		})
	}
}

// signature runs a command against a server that hands out a role and refuses all else. It returns how the last request was signed.
func signature(t *testing.T, command string, status int, env ...string) string {
	u := newUser(t)
	u.write("role.yaml", "job:\n  s3.instance-role: true\n")
	var last atomic.Value
	cloud := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/role" {
			fmt.Fprint(w, `{"AccessKeyId": "THEROLE", "SecretAccessKey": "hush", "Expiration": "2999-01-01T00:00:00Z"}`)
			return
		}
		last.Store(r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusForbidden)
	}))
	defer cloud.Close()
	u.env = append(u.env, "AWS_ENDPOINT_URL="+cloud.URL, "AWS_REGION=here", "AWS_CONTAINER_CREDENTIALS_FULL_URI="+cloud.URL+"/role")
	u.env = append(u.env, env...)
	u.wait(u.start(strings.Fields(command)...), status, "s3://bucket")
	return fmt.Sprint(last.Load())
}
