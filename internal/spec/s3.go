package spec

import (
	"errors"
	"strings"
)

// S3Rules say how new objects in S3 are protected. An empty field leaves the choice to the bucket.
type S3Rules struct {
	Encryption string // as in the header x-amz-server-side-encryption
	Key        string // the ID of a key in KMS, which is no secret
	Context    string // NAME=VALUE pairs for KMS, with commas between them
	ACL        string // as in the header x-amz-acl
}

// SetEncryption takes S3's or Hadoop's name of a kind of encryption.
func (r *S3Rules) SetEncryption(text string) error {
	switch strings.ToLower(text) {
	case "aes256", "sse-s3":
		r.Encryption = "AES256"
	case "aws:kms", "sse-kms":
		r.Encryption = "aws:kms"
	case "aws:kms:dsse", "dsse-kms":
		r.Encryption = "aws:kms:dsse"
	default:
		return errors.New("want AES256, SSE-KMS or DSSE-KMS; SSE-C and encryption on the client are not supported")
	}
	return nil
}

// SetContext takes an encryption context as Hadoop writes it.
func (r *S3Rules) SetContext(text string) error {
	r.Context = text
	_, err := r.ContextPairs()
	return err
}

// ContextPairs returns the encryption context by name.
func (r *S3Rules) ContextPairs() (map[string]string, error) {
	pairs := map[string]string{}
	for pair := range strings.FieldsFuncSeq(r.Context, func(c rune) bool { return c == ',' }) {
		name, value, ok := strings.Cut(pair, "=")
		if name = strings.TrimSpace(name); !ok || name == "" {
			return nil, errors.New("want NAME=VALUE pairs with commas between them")
		}
		pairs[name] = strings.TrimSpace(value)
	}
	return pairs, nil
}

// SetACL takes S3's name of a canned ACL (bucket-owner-read), or Hadoop's (BucketOwnerRead).
func (r *S3Rules) SetACL(text string) error {
	acls := []string{
		"private", "public-read", "public-read-write", "authenticated-read", "aws-exec-read",
		"bucket-owner-read", "bucket-owner-full-control", "log-delivery-write",
	}
	letters := strings.NewReplacer("-", "", "_", "")
	for _, acl := range acls {
		if strings.EqualFold(letters.Replace(acl), letters.Replace(text)) {
			r.ACL = acl
			return nil
		}
	}
	return errors.New("want one of " + strings.Join(acls, ", "))
}
