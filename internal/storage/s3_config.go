package storage

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"gopkg.in/ini.v1"

	"github.com/shuffled/shuffled/internal/api"
)

// s3Tries is how often the library sends one request, with back-off. After that the task waits for the store.
const s3Tries = 5

func connectS3(name string, instanceRole bool) (store, error) {
	if err := s3utils.CheckValidBucketName(name); err != nil {
		return nil, api.Failf(api.CauseRequest, "s3://%s: %v", name, err)
	}
	profile := awsProfile()
	endpoint, err := url.Parse(cmp.Or(
		os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), profile["endpoint_url"], "https://s3.amazonaws.com"))
	// The value is not repeated, since it may hold a key.
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.User != nil || len(endpoint.Path) > 1 {
		return nil, api.Failf(api.CauseRequest, "the S3 endpoint (AWS_ENDPOINT_URL) must look like https://HOST or http://HOST:PORT")
	}
	secure := endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	transport.DialContext = dialWatched
	core, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds:      credentials.NewChainCredentials(credentialSources(instanceRole)),
		Secure:     secure,
		Transport:  transport,
		Region:     cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile["region"]),
		MaxRetries: s3Tries,
	})
	if err != nil {
		return nil, api.Failf(api.CauseRequest, "the S3 endpoint (AWS_ENDPOINT_URL) is wrong: %v", err)
	}
	return &bucket{name: name, core: core, transport: transport}, nil
}

// credentialSources are tried in order. With none that has a key, requests are anonymous.
func credentialSources(instanceRole bool) []credentials.Provider {
	sources := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	if instanceRole {
		sources = append(sources, &credentials.IAM{})
	}
	return sources
}

// awsProfile returns the profile's settings in the AWS config file, if there is one.
func awsProfile() map[string]string {
	home, _ := os.UserHomeDir()
	file, err := ini.LoadSources(ini.LoadOptions{AllowNestedValues: true},
		cmp.Or(os.Getenv("AWS_CONFIG_FILE"), filepath.Join(home, ".aws", "config")))
	if err != nil {
		return nil
	}
	section := cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	if section != "default" {
		section = "profile " + section
	}
	return file.Section(section).KeysHash()
}
