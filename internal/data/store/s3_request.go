package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/wake"
)

const (
	// s3Tries is how often one request is sent, with back-off. After that the task waits for the store.
	s3Tries    = 5
	s3FirstGap = 20 * time.Millisecond
)

// regionClient signs its requests for one region.
type regionClient struct {
	*minio.Core
	region string
}

// ifMatch is the context key of the ETag on which a delete depends.
type ifMatch struct{}

// conditionalDeletes adds If-Match to a delete, for which the library has no option.
type conditionalDeletes struct{ http.RoundTripper }

func (t conditionalDeletes) RoundTrip(r *http.Request) (*http.Response, error) {
	if etag, _ := r.Context().Value(ifMatch{}).(string); etag != "" && r.Method == http.MethodDelete {
		r = r.Clone(r.Context())
		r.Header.Set("If-Match", `"`+etag+`"`)
	}
	return t.RoundTripper.RoundTrip(r)
}

// send makes a request, and returns its translated error. It repeats the request in the cases where the library does
// not: the bucket is in another region, the credentials could not be had, or another write to the key was under way.
func (b *Bucket) send(ctx context.Context, request func(*minio.Core) error) error {
	for try := 1; ; try++ {
		client := b.client.Load()
		err := request(client.Core)
		reply, _ := errors.AsType[minio.ErrorResponse](err)
		_, unsigned := errors.AsType[noCredentials](err)
		switch {
		case try == s3Tries:
			return b.translate(ctx, err)
		case reply.Region != "" && reply.Region != client.region && reply.StatusCode >= 300 && reply.StatusCode <= http.StatusBadRequest:
			if err := b.useRegion(reply.Region); err != nil {
				return err
			}
		case unsigned, conflicted(reply):
			if !wake.Sleep(ctx, s3FirstGap<<try) {
				return ctx.Err()
			}
		default:
			return b.translate(ctx, err)
		}
	}
}

// conflicted reports whether S3 refused a write because another write to that key was in progress. The other may still fail, so the
// object need not exist.
func conflicted(reply minio.ErrorResponse) bool {
	return reply.Code == "ConditionalRequestConflict" || reply.Code == "OperationAborted" || reply.Code == minio.Conflict
}

// translate turns an error of the S3 library into the one that a disk would give, or into a failure with advice. The server's own
// message is left out where it could publish a key's ID or a token.
func (b *Bucket) translate(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if _, unsigned := errors.AsType[noCredentials](err); unsigned && ctx.Err() == nil {
		return spec.Failf(spec.CauseUnavailable, "cannot get the AWS credentials for %s: %v", b, err)
	}
	refusal := func(why string) error { return &describedError{why, fs.ErrPermission} }
	reply, answered := errors.AsType[minio.ErrorResponse](err)
	expired := reply.Code == "ExpiredToken" || reply.Code == "ExpiredTokenException" || reply.Code == "TokenRefreshRequired"
	switch status := reply.StatusCode; {
	case !answered, status >= 500, status == http.StatusTooManyRequests, reply.Code == "InternalError", reply.Code == "SlowDown", conflicted(reply):
		return unavailable(ctx, b.String(), err)
	case expired && canRenew(b.credentials):
		b.credentials.Invalidate()
		return spec.Failf(spec.CauseUnavailable, "the AWS session token for %s has expired, and its source has not given a new one", b)
	case expired:
		return refusal("the AWS session token has expired: renew it, or use a profile that renews it by itself (role_arn, credential_process or SSO)")
	case reply.Code == "InvalidToken":
		return refusal("S3 refuses the AWS session token (InvalidToken): check AWS_SESSION_TOKEN, or the profile's aws_session_token")
	case reply.Code == "InvalidObjectState":
		return refusal("the object is archived (InvalidObjectState): restore it first, for example with `aws s3api restore-object`")
	case reply.Code == "RequestTimeTooSkewed":
		return refusal("S3 refuses (RequestTimeTooSkewed): set this machine's clock right")
	case reply.Code == "NoSuchBucket":
		return spec.Failf(spec.CauseRequest, "the bucket %s does not exist", b)
	case status == http.StatusNotFound:
		return fs.ErrNotExist
	case (status == http.StatusForbidden || status == http.StatusUnauthorized) && b.credentials == nil:
		return refusal(fmt.Sprintf("S3 refuses (%s), and this machine has no AWS credentials: set some, or use its role with -D s3.instance-role=true", reply.Code))
	case status == http.StatusForbidden, status == http.StatusUnauthorized:
		return refusal(fmt.Sprintf("S3 refuses (%s): check this machine's AWS credentials, and what they are allowed to do", reply.Code))
	case status == http.StatusPreconditionFailed:
		return fs.ErrExist
	case status == http.StatusRequestedRangeNotSatisfiable:
		return ErrChanged
	}
	return fmt.Errorf("S3 refuses (%s): %s", reply.Code, reply.Message)
}
