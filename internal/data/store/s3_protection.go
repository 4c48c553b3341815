package store

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"

	"github.com/shuffled/shuffled/internal/spec"
)

// s3MaxCopy is the most that S3 copies with one request.
const s3MaxCopy = 5 << 30

// overlay returns the rules of first, and takes from second those that first does not set.
func overlay(first, second spec.S3Rules) spec.S3Rules {
	first.ACL = cmp.Or(first.ACL, second.ACL)
	if first.Encryption = cmp.Or(first.Encryption, second.Encryption); first.Encryption != "AES256" {
		first.Key, first.Context = cmp.Or(first.Key, second.Key), cmp.Or(first.Context, second.Context)
	}
	return first
}

// encryption asks S3 to encrypt an object. The library's own types lack DSSE-KMS.
type encryption spec.S3Rules

func (e encryption) Type() encrypt.Type {
	if e.Encryption == "AES256" {
		return encrypt.S3
	}
	return encrypt.KMS
}

func (e encryption) Marshal(header http.Header) {
	if e.Encryption != "" {
		header.Set(encrypt.SseGenericHeader, e.Encryption)
	}
	if e.Key != "" {
		header.Set(encrypt.SseKmsKeyID, e.Key)
	}
	if pairs, _ := (*spec.S3Rules)(&e).ContextPairs(); len(pairs) > 0 {
		text, _ := json.Marshal(pairs) // Strings cannot fail.
		header.Set(encrypt.SseEncryptionContext, base64.StdEncoding.EncodeToString(text))
	}
}

// protect adds the encryption and the ACL to a request that starts an object.
func protect(options minio.PutObjectOptions, rules spec.S3Rules) minio.PutObjectOptions {
	options.ServerSideEncryption = encryption(rules)
	if rules.ACL != "" {
		metadata := map[string]string{"X-Amz-Acl": rules.ACL}
		maps.Copy(metadata, options.UserMetadata)
		options.UserMetadata = metadata
	}
	return options
}

// copy copies an object on the server. It keeps the source's KMS key, if it has one, where S3 would use the bucket's default.
func (b *Bucket) copy(ctx context.Context, from, to string) error {
	source, err := b.head(ctx, from)
	if err != nil {
		return err
	}
	rules := b.rules
	if key := source.Headers.Get(encrypt.SseKmsKeyID); key != "" {
		// The names sort by strength: AES256, aws:kms, aws:kms:dsse.
		rules.Encryption, rules.Key = max(rules.Encryption, source.Headers.Get(encrypt.SseGenericHeader)), key
	}
	options := protect(minio.PutObjectOptions{UserMetadata: source.UserMetadata}, rules)
	if source.Size == 0 {
		return b.putAsGiven(ctx, to, nil, options)
	}
	target := minio.CopyDestOptions{
		Bucket: b.name, Object: keyOf(to), Encryption: options.ServerSideEncryption,
		ReplaceMetadata: true, UserMetadata: options.UserMetadata, ContentType: source.ContentType, ContentEncoding: source.ContentEncoding,
	}
	origin := minio.CopySrcOptions{Bucket: b.name, Object: keyOf(from)}
	return b.send(ctx, func(core *minio.Core) error {
		if source.Size > s3MaxCopy {
			_, err := core.ComposeObject(ctx, target, origin)
			return err
		}
		_, err := core.Client.CopyObject(ctx, target, origin)
		return err
	})
}
