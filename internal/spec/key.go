package spec

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

// SetKey sets the job's idempotency key and its fingerprint: the protocol version, a hyphen, and a hash of the description. The hash covers
// shipped files, since the description names them by their content. Call SetKey when the description holds everything that the user asked
// for, and before the cluster's defaults are added.
func (j *Job) SetKey(key string) error {
	asked := *j
	asked.ID, asked.Key, asked.Fingerprint, asked.PathChecks = "", key, "", nil
	description, err := json.Marshal(asked)
	j.Key, j.Fingerprint = key, fmt.Sprintf("%d-%x", Protocol, sha256.Sum256(description))
	return err
}
