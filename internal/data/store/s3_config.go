package store

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/shuffled/shuffled/internal/spec"
)

// awsSettings are the AWS_… variables and the profile, as AWS's own loader read them.
type awsSettings struct {
	aws.Config
	env     config.EnvConfig
	profile config.SharedConfig
}

// loadAWSSettings sends no request.
func loadAWSSettings() (awsSettings, error) {
	s, err := loadAWSSettingsWith()
	if err != nil {
		return s, err
	}
	if command := s.quotedProcess(); command != "" && slices.Contains(s.credentialChain(), aws.CredentialSourceProcess) {
		return loadAWSSettingsWith(s.withProcess(command))
	}
	return s, nil
}

func loadAWSSettingsWith(options ...func(*config.LoadOptions) error) (s awsSettings, err error) {
	s.Config, err = config.LoadDefaultConfig(context.Background(), append(options,
		config.WithDefaultsMode(aws.DefaultsModeLegacy), // The mode "auto" would ask the metadata service.
		config.WithDefaultRegion("us-east-1"),           // Assuming a role needs some region.
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(stallLimit)))...)
	if err != nil {
		return s, spec.Failf(spec.CauseRequest, "cannot load AWS's settings (AWS_PROFILE, ~/.aws/config, ~/.aws/credentials): %v", err)
	}
	for _, source := range s.ConfigSources {
		switch source := source.(type) {
		case config.EnvConfig:
			s.env = source
		case config.SharedConfig:
			s.profile = source
		}
	}
	// AWS's loader ignores a missing section. The data would then go to AWS, and not to the server that the user meant.
	if name := s.profile.ServicesSectionName; name != "" && s.profile.Services.ServiceValues == nil {
		return s, spec.Failf(spec.CauseRequest, "the AWS profile %q names the section [services %s], which is missing or empty", s.profile.Profile, name)
	}
	return s, nil
}

// endpoint returns the configured endpoint of S3, in AWS's order of precedence, or "".
func (s awsSettings) endpoint() string {
	ctx := context.Background()
	if aws.ToBool(cmp.Or(s.env.IgnoreConfiguredEndpoints, s.profile.IgnoreConfiguredEndpoints)) {
		return ""
	}
	fromEnv, _, _ := s.env.GetServiceBaseEndpoint(ctx, "S3")
	fromProfile, _, _ := s.profile.GetServiceBaseEndpoint(ctx, "S3")
	return cmp.Or(fromEnv, s.env.BaseEndpoint, fromProfile, s.profile.BaseEndpoint)
}

func (c *Client) connectS3(name string) (Store, error) {
	settings, err := loadAWSSettings()
	if err != nil {
		return nil, err
	}
	b := &Bucket{name: name, directory: strings.HasSuffix(name, "--x-s3")}
	if b.credentials, err = settings.credentialSource(c.options.S3InstanceRole); err != nil {
		return nil, err
	}
	amazon := "https://s3.amazonaws.com"
	if b.directory {
		// Given this host, the library finds that of the bucket's zone.
		amazon = "https://s3express-control." + settings.Region + ".amazonaws.com"
	}
	b.endpoint, err = url.Parse(cmp.Or(settings.endpoint(), amazon))
	// The message does not quote the value, since it may hold a secret key.
	if err != nil || b.endpoint.Scheme != "http" && b.endpoint.Scheme != "https" || b.endpoint.User != nil || len(b.endpoint.Path) > 1 {
		return nil, spec.Failf(spec.CauseRequest, "the S3 endpoint (AWS_ENDPOINT_URL) must look like https://HOST or http://HOST:PORT")
	}
	if err := c.applyProperties(b, settings); err != nil {
		return nil, err
	}
	if err := s3utils.CheckValidBucketName(name); err != nil {
		return nil, spec.Failf(spec.CauseRequest, "s3://%s: %v", name, err)
	}
	if b.transport, err = minio.DefaultTransport(true); err != nil {
		return nil, err
	}
	b.transport.DialContext = dialWithDeadlines
	// The loader has put the certificates of AWS_CA_BUNDLE into its own client.
	if client, ok := settings.HTTPClient.(*awshttp.BuildableClient); ok {
		b.transport.TLSClientConfig.RootCAs = cmp.Or(client.GetTransport().TLSClientConfig.RootCAs, b.transport.TLSClientConfig.RootCAs)
	}
	if err := b.useRegion(cmp.Or(settings.env.Region, settings.profile.Region)); err != nil {
		return nil, err
	}
	return b, nil
}

// useRegion makes later requests go to a region. With "", the library asks the bucket for its region.
func (b *Bucket) useRegion(region string) error {
	core, err := minio.NewCore(b.endpoint.Host, &minio.Options{
		Creds:      credentials.New(signingKeys{b.credentials}),
		Secure:     b.endpoint.Scheme == "https",
		Transport:  conditionalDeletes{b.transport},
		Region:     region,
		MaxRetries: s3Tries,
	})
	if err != nil {
		return spec.Failf(spec.CauseRequest, "the S3 endpoint (AWS_ENDPOINT_URL) is wrong: %v", err)
	}
	b.client.Store(&regionClient{core, region})
	return nil
}
