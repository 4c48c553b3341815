package store_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/shuffled/shuffled/internal/data/store/storetest"
	"github.com/shuffled/shuffled/internal/spec"
)

func TestS3CredentialSources(t *testing.T) {
	const (
		key  = "aws_access_key_id = FILE\naws_secret_access_key = hush\n"
		role = "[default]\nrole_arn = arn:aws:iam::123456789012:role/r\n"
	)
	token := filepath.Join(t.TempDir(), "token")
	Must(t, os.WriteFile(token, []byte("token"), 0o600))
	for name, test := range map[string]struct {
		config, env    string
		instanceRole   bool
		asked, refusal string
	}{
		"nothing":                 {asked: "anonymous"},
		"defaults from metadata":  {config: "[default]\ndefaults_mode = auto\n", asked: "anonymous"},
		"instance role":           {instanceRole: true, asked: "metadata MACHINE"},
		"key in the config file":  {config: "[default]\n" + key, instanceRole: true, asked: "FILE"},
		"role":                    {config: role + "source_profile = base\n[profile base]\n" + key, asked: "sts AssumeRole"},
		"role from the machine's": {config: role + "credential_source = Ec2InstanceMetadata\n", instanceRole: true, asked: "metadata sts AssumeRole"},
		"the same, not allowed":   {config: role + "credential_source = Ec2InstanceMetadata\n", refusal: "s3.instance-role"},
		"role without a source":   {config: role, refusal: "source_profile"},
		"web identity":            {env: "AWS_ROLE_ARN=arn:aws:iam::123456789012:role/r AWS_WEB_IDENTITY_TOKEN_FILE=" + token, asked: "sts AssumeRoleWithWebIdentity"},
		"half a web identity":     {env: "AWS_ROLE_ARN=r", refusal: "AWS_WEB_IDENTITY_TOKEN_FILE"},
		"mistyped profile":        {config: "[profile work]\n" + key, env: "AWS_PROFILE=worc", refusal: "worc"},
		"profile without a key":   {config: "[profile work]\nregion = here\n", env: "AWS_PROFILE=work", refusal: "no credentials"},
		"half a key":              {env: "AWS_ACCESS_KEY_ID=ENV", refusal: "AWS_SECRET_ACCESS_KEY"},
		"half a key in a file":    {config: "[default]\naws_access_key_id = FILE\n", refusal: "credentials"},
		"unreadable file":         {env: "AWS_SHARED_CREDENTIALS_FILE=" + t.TempDir(), refusal: "directory"},
		"mistyped services":       {config: "[default]\nservices = mine\n" + key, refusal: "[services mine]"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMockAWS(t, map[string]string{"in": "a"})
			m.useProfile(test.config)
			for variable := range strings.FieldsSeq(test.env) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			m.Client.Configure().S3InstanceRole = test.instanceRole
			if _, err := m.expand("in"); test.refusal == "" {
				Must(t, err)
			} else {
				WantFailure(t, err, spec.CauseRequest, test.refusal)
			}
			if got := m.signers(); got != test.asked {
				t.Errorf("asked %q, want %q", got, test.asked)
			}
		})
	}
}

func TestS3EndpointFromServices(t *testing.T) {
	m := newMockAWS(t, map[string]string{"in": "a"})
	m.useProfile("[default]\nendpoint_url = ftp://wrong\nservices = mine\n[services mine]\ns3 =\n  endpoint_url = " + m.url + "\n")
	t.Setenv("AWS_ENDPOINT_URL_S3", "")
	m.wantInput("in", "in")
}

// useProcess makes a script the credential_process, and returns its path. In it, $n is the number of the run.
func (m *mockAWS) useProcess(script string) string {
	path := filepath.Join(m.TempDir(), "my keys")
	Must(m, os.WriteFile(path, []byte("#!/bin/sh\n"+`echo >>"$0.runs"; n=$(($(wc -l <"$0.runs")))`+"\n"+script), 0o700))
	m.useProfile("[default]\ncredential_process = sh \"" + path + "\"\n")
	return path
}

func TestS3QuotedCredentialProcess(t *testing.T) {
	const role = "role_arn = arn:aws:iam::123456789012:role/r\nsource_profile = base\n[profile base]\n"
	for config, want := range map[string]string{
		`credential_process = "PATH"`:            "RUN1",
		`credential_process = "PATH" argument`:   "RUN1",
		`credential_process = 'PATH' 'argument'`: "RUN1",
		role + `credential_process = "PATH"`:     "sts AssumeRole",
	} {
		m := newMockAWS(t, map[string]string{"in": "a"})
		m.useProfile("[default]\n" + strings.Replace(config, "PATH", m.useProcess(printKey), 1))
		if _, err := m.expand("in"); err != nil || m.signers() != want {
			t.Errorf("%s: asked %q, %v", config, m.signers(), err)
		}
	}
}

const printKey = `echo '{"Version": 1, "AccessKeyId": "RUN'$n'", "SecretAccessKey": "hush"}'`

func TestS3CredentialProcess(t *testing.T) {
	m := newMockAWS(t, map[string]string{"in": "a"})
	m.useProcess("[ $n = 1 ] && exit 1\n" + printKey)
	m.wantInput("in", "in")
	m.wantInput("in", "in")
	if got := m.signers(); got != "RUN2" {
		t.Errorf("after one failed run, requests were signed by %q", got)
	}
}

func TestS3WaitsForCredentials(t *testing.T) {
	m := newMockAWS(t, nil)
	m.useProcess(printKey + "; echo and more")
	_, err := m.expand("in")
	WantFailure(t, err, spec.CauseUnavailable, "credential_process")
	if strings.Contains(err.Error(), "hush") || m.signers() != "" {
		t.Errorf("%v, after requests by %q", err, m.signers())
	}
}

func TestS3ExpiredToken(t *testing.T) {
	// The library repeats an ExpiredToken for seconds, so the mock gives the other code that AWS has for it.
	expire := func(w http.ResponseWriter, r *http.Request) bool {
		return !strings.Contains(r.Header.Get("Authorization"), "RUN2") && refuseWith(w, http.StatusBadRequest, "TokenRefreshRequired")
	}
	t.Run("fixed", func(t *testing.T) {
		m := newMockAWS(t, nil)
		m.intercept = expire
		_, err := m.expand("in")
		WantFailure(t, err, spec.CauseRequest, "token has expired")
	})
	t.Run("renewable", func(t *testing.T) {
		m := newMockAWS(t, map[string]string{"in": "a"})
		m.intercept = expire
		m.useProcess(printKey)
		_, err := m.expand("in")
		WantFailure(t, err, spec.CauseUnavailable, "has expired")
		m.wantInput("in", "in")
	})
}
