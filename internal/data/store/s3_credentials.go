package store

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/shuffled/shuffled/internal/spec"
)

// credentialSource returns the source that AWS's loader chose, or nil if requests are to be anonymous. The loader
// ends at a metadata service whenever it finds nothing else, but that may be asked only with instanceRole.
func (s awsSettings) credentialSource(instanceRole bool) (*aws.CredentialsCache, error) {
	source, _ := s.Credentials.(*aws.CredentialsCache)
	chain := s.credentialChain()
	// The loader reports credential_source = Environment as a container's service, though it asks none.
	asksMetadata := slices.Contains(chain, aws.CredentialSourceIMDS) ||
		slices.Contains(chain, aws.CredentialSourceHTTP) && s.sourceProfile().CredentialSource != "Environment"

	id := cmp.Or(os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_ACCESS_KEY"))
	secret := cmp.Or(os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SECRET_KEY"))
	switch {
	case (id == "") != (secret == ""):
		return nil, spec.Failf(spec.CauseRequest, "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set: set both, or neither")
	case !asksMetadata || instanceRole:
		return source, nil
	case s.profile.RoleARN != "":
		return nil, spec.Failf(spec.CauseRequest,
			"the AWS profile %q assumes its role with this machine's role: allow that with -D s3.instance-role=true, or give it a source_profile", s.profile.Profile)
	case s.env.RoleARN != "":
		return nil, spec.Failf(spec.CauseRequest, "AWS_ROLE_ARN is set, but AWS_WEB_IDENTITY_TOKEN_FILE is not: set both, or neither")
	case s.env.SharedConfigProfile != "":
		return nil, spec.Failf(spec.CauseRequest,
			"the AWS profile %q has no credentials: add them, use this machine's role with -D s3.instance-role=true, or unset AWS_PROFILE to send requests unsigned",
			s.env.SharedConfigProfile)
	}
	return nil, s.checkFilesHoldNoKey()
}

// checkFilesHoldNoKey reports two mistakes that AWS's loader ignores: a file that it cannot read, and half a key.
func (s awsSettings) checkFilesHoldNoKey() error {
	for _, path := range s.files() {
		if _, err := os.Stat(path); err != nil {
			continue
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return spec.Failf(spec.CauseRequest, "cannot read AWS's settings: %v", err)
		}
		inDefault := false
		for line := range strings.Lines(strings.ToLower(string(content))) {
			if line = strings.TrimSpace(line); strings.HasPrefix(line, "[") {
				inDefault = strings.HasPrefix(line, "[default]") || strings.HasPrefix(line, "[profile default]")
			} else if inDefault && (strings.HasPrefix(line, "aws_access_key_id") || strings.HasPrefix(line, "aws_secret_access_key")) {
				return spec.Failf(spec.CauseRequest, "the default profile in %s needs both aws_access_key_id and aws_secret_access_key", path)
			}
		}
	}
	return nil
}

// credentialChain returns the kinds of source through which the credentials come.
func (s awsSettings) credentialChain() []aws.CredentialSource {
	source, _ := s.Credentials.(*aws.CredentialsCache)
	return source.ProviderSources()
}

// sourceProfile returns the profile at the start of a chain of roles, which has the first credentials.
func (s awsSettings) sourceProfile() *config.SharedConfig {
	profile := &s.profile
	for profile.Source != nil {
		profile = profile.Source
	}
	return profile
}

func (s awsSettings) files() []string {
	return []string{
		cmp.Or(s.env.SharedCredentialsFile, config.DefaultSharedCredentialsFilename()),
		cmp.Or(s.env.SharedConfigFile, config.DefaultSharedConfigFilename()),
	}
}

// quotedProcess returns credential_process as it is written, if it starts and ends with a quote, and otherwise "".
// The loader takes those two quotes off, which breaks "/my tools/keys" and "/my tools/keys" "argument".
func (s awsSettings) quotedProcess() string {
	command := s.sourceProfile().CredentialProcess
	if command == "" {
		return ""
	}
	for _, path := range s.files() {
		content, _ := os.ReadFile(path) // The loader has skipped a file that it cannot read, too.
		for line := range strings.Lines(string(content)) {
			name, value, _ := strings.Cut(line, "=")
			for _, quoted := range []string{`"` + command + `"`, "'" + command + "'"} {
				if strings.TrimSpace(name) == "credential_process" && strings.HasPrefix(strings.TrimSpace(value), quoted) {
					return quoted
				}
			}
		}
	}
	return ""
}

// withProcess makes the loader use another command for credential_process, also at the start of a chain of roles.
func (s awsSettings) withProcess(command string) config.LoadOptionsFunc {
	process := processcreds.NewProvider(command)
	if s.profile.RoleARN == "" {
		return config.WithCredentialsProvider(process)
	}
	return config.WithAssumeRoleCredentialOptions(func(role *stscreds.AssumeRoleOptions) {
		if client, ok := role.Client.(*sts.Client); ok && aws.IsCredentialsProvider(client.Options().Credentials, process) {
			role.Client = sts.New(client.Options(), func(options *sts.Options) { options.Credentials = process })
		}
	})
}

// canRenew reports whether asking the source again may give other credentials.
func canRenew(source *aws.CredentialsCache) bool {
	if source == nil {
		return false
	}
	chain := source.ProviderSources()
	return len(chain) != 1 || chain[0] != aws.CredentialSourceEnvVars && chain[0] != aws.CredentialSourceProfile
}

// noCredentials is the error of a request that was not sent, because its credentials could not be had.
type noCredentials struct{ error }

// signingKeys gives the S3 library the credentials of AWS's cache, which renews them before they expire.
type signingKeys struct{ source *aws.CredentialsCache }

// IsExpired makes the S3 library ask for each request, so that it keeps no second cache.
func (signingKeys) IsExpired() bool { return true }

func (k signingKeys) Retrieve() (credentials.Value, error) {
	return k.RetrieveWithCredContext(&credentials.CredContext{})
}

func (k signingKeys) RetrieveWithCredContext(request *credentials.CredContext) (credentials.Value, error) {
	if k.source == nil {
		return credentials.Value{SignerType: credentials.SignatureAnonymous}, nil
	}
	keys, err := k.source.Retrieve(cmp.Or(request.Context, context.Background()))
	if err != nil {
		// The library's message repeats the process's output, which may hold a secret.
		if strings.Contains(err.Error(), "parse failed of process output") {
			err = errors.New("credential_process did not print the JSON that AWS defines for it")
		}
		return credentials.Value{}, noCredentials{err}
	}
	return credentials.Value{
		AccessKeyID: keys.AccessKeyID, SecretAccessKey: keys.SecretAccessKey, SessionToken: keys.SessionToken, SignerType: credentials.SignatureV4,
	}, nil
}
