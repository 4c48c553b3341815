package store

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/spec"
)

// UseS3Properties makes the client go by these fs.s3a.… properties, which then win over its options, in place of those
// in Hadoop's files. It must come before the first use of a bucket.
func (c *Client) UseS3Properties(properties map[string]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.s3Properties = properties
}

// S3Rules returns how the client protects new objects at an s3:// path. It sends no request, and fails if the bucket
// has a setting or a property that cannot be honoured.
func (c *Client) S3Rules(path string) (spec.S3Rules, error) {
	s, _, err := c.Locate(path)
	if b, inS3 := s.(*Bucket); inS3 {
		return b.rules, nil
	}
	return spec.S3Rules{}, err
}

// applyProperties gives a bucket its rules, and refuses the properties of Hadoop's that it cannot honour.
func (c *Client) applyProperties(b *Bucket, settings awsSettings) (err error) {
	all := c.s3Properties
	if all == nil {
		if all, err = loadHadoopConf(); err != nil {
			return err
		}
	}
	properties := propertiesOf(b.name, all)
	rules, err := properties.rules()
	if err != nil {
		return err
	}
	if b.rules = overlay(c.options.Files.S3, rules); c.s3Properties != nil {
		b.rules = overlay(rules, c.options.Files.S3)
	}
	switch usesKMS := strings.HasPrefix(b.rules.Encryption, "aws:kms"); {
	case !usesKMS && b.rules.Key+b.rules.Context != "":
		return spec.Failf(spec.CauseRequest, "%s has an encryption key or context, so s3.encryption (fs.s3a.encryption.algorithm) must be SSE-KMS or DSSE-KMS", b)
	case usesKMS && b.rules.Key == "" && all["hadoop.security.credential.provider.path"] != "":
		return spec.Failf(spec.CauseRequest,
			"the KMS key for %s may be in hadoop.security.credential.provider.path, which is not read: set s3.encryption.key (fs.s3a.encryption.key)", b)
	}
	return properties.check(b, settings)
}

// s3aProperties are the properties that hold for one bucket, by their names without "fs.s3a.".
type s3aProperties map[string]string

var deprecatedS3A = map[string]string{
	"server-side-encryption-algorithm": "encryption.algorithm", "server-side-encryption.key": "encryption.key", "server-side-encryption-key": "encryption.key",
}

// propertiesOf lets fs.s3a.bucket.NAME.… win over fs.s3a.…, and a current name over its deprecated one.
func propertiesOf(bucket string, all map[string]string) s3aProperties {
	properties := s3aProperties{}
	for _, start := range []string{"fs.s3a.", "fs.s3a.bucket." + bucket + ".", "fs.s3a.bucket." + bucket + ".fs.s3a."} {
		for name, value := range all {
			if name, ok := strings.CutPrefix(name, start); ok && value != "" && all[start+deprecatedS3A[name]] == "" {
				properties[cmp.Or(deprecatedS3A[name], name)] = value
			}
		}
	}
	return properties
}

func (p s3aProperties) rules() (spec.S3Rules, error) {
	rules := spec.S3Rules{Key: p["encryption.key"]}
	for name, set := range map[string]func(string) error{
		"encryption.algorithm": rules.SetEncryption, "encryption.context": rules.SetContext, "acl.default": rules.SetACL,
	} {
		if p[name] == "" {
			continue
		}
		if err := set(p[name]); err != nil {
			return rules, spec.Failf(spec.CauseRequest, "fs.s3a.%s=%s: %v", name, p[name], err)
		}
	}
	return rules, nil
}

// check refuses a property that decides where data goes, by which way, or with whose rights, unless AWS's own settings
// see to the same. The other properties tune Hadoop's client. No value is repeated, since some are secrets.
func (p s3aProperties) check(b *Bucket, settings awsSettings) error {
	const everywhere = ", here and on every node"
	for _, name := range slices.Sorted(maps.Keys(p)) {
		value := strings.ToLower(p[name])
		var instead string
		switch {
		case name == "endpoint" && settings.endpoint() == "" && (!strings.Contains(value, ".amazonaws.com") || strings.Contains(value, "vpce") || strings.Contains(value, "fips")),
			name == "endpoint.fips" && value == "true" && settings.endpoint() == "":
			instead = "set AWS_ENDPOINT_URL" + everywhere
		case name == "connection.ssl.enabled" && value == "true" && b.endpoint.Scheme != "https" && !strings.HasPrefix(p["endpoint"], "http://"):
			instead = "give AWS_ENDPOINT_URL as https://HOST"
		case name == "proxy.host" && cmp.Or(os.Getenv("HTTPS_PROXY"), os.Getenv("https_proxy"), os.Getenv("HTTP_PROXY"), os.Getenv("http_proxy")) == "":
			instead = "set HTTPS_PROXY" + everywhere
		case (name == "access.key" || name == "secret.key" || name == "session.token") && b.credentials == nil:
			instead = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or a profile" + everywhere
		case name == "assumed.role.arn" && p[name] != settings.profile.RoleARN:
			instead = "use an AWS profile with that role_arn" + everywhere
		case name == "accesspoint.arn", name == "accesspoint.required" && value == "true":
			instead = "write the access point's alias in place of the bucket's name, and remove the property"
		case name == "assumed.role.policy", name == "delegation.token.binding", name == "security.credential.provider.path",
			name == "access.grants.enabled" && value == "true":
			instead = "use an AWS profile that has just those rights, and remove the property"
		case strings.HasPrefix(name, "create.header."), name == "client.s3.custom.headers",
			name == "cross.region.access.enabled" && value == "false",
			strings.HasPrefix(name, "encryption.cse.") && value != "false":
			instead = "remove it if the data is safe without it"
		default:
			continue
		}
		return spec.Failf(spec.CauseRequest, "Hadoop's property fs.s3a.%s is set for %s, but is not supported: %s", name, b, instead)
	}
	return nil
}
