// Package s3 makes Amazon S3, and servers that speak its protocol, a file system of Runnel.
//
// Importing the package registers the scheme "s3":
//
//	import _ "github.com/runnel-ml/runnel/extend/s3"
//
//	model, err := runnel.Load("s3://bucket/models/digits")
//
// Nothing happens until the first such name is used. Credentials, region and endpoint then come
// from the AWS SDK's usual variables, files and roles. With AWS_NO_SIGN_REQUEST=1, requests are
// anonymous, as public buckets allow.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/runnel-ml/runnel/extend"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// The time that one request may take, with its retries.
const (
	requestTimeout = 2 * time.Minute
	uploadTimeout  = 30 * time.Minute
)

func init() {
	// It fails only if the program has registered an "s3" of its own, which then stays.
	_ = extend.RegisterFileSystem("s3", newStore(fromEnvironment))
}

// New returns the file system of the server and account that settings name, for [extend.RegisterFileSystem]
// under a scheme of the caller's choice. The host of each name is a bucket.
func New(settings aws.Config) extend.FileSystem {
	return newStore(func() (aws.Config, error) { return settings, nil })
}

func fromEnvironment() (aws.Config, error) {
	var options []func(*config.LoadOptions) error
	if anonymous, _ := strconv.ParseBool(os.Getenv("AWS_NO_SIGN_REQUEST")); anonymous {
		options = append(options, config.WithCredentialsProvider(aws.AnonymousCredentials{}))
	}
	return config.LoadDefaultConfig(context.Background(), options...)
}

// api is the part of the SDK's client that is in use. It holds functions, because a client
// that reaches an interface makes the linker keep more of its hundred operations.
type api struct {
	head     operation[sdk.HeadObjectInput, sdk.HeadObjectOutput]
	get      operation[sdk.GetObjectInput, sdk.GetObjectOutput]
	list     operation[sdk.ListObjectsV2Input, sdk.ListObjectsV2Output]
	put      operation[sdk.PutObjectInput, sdk.PutObjectOutput]
	copy     operation[sdk.CopyObjectInput, sdk.CopyObjectOutput]
	delete   operation[sdk.DeleteObjectInput, sdk.DeleteObjectOutput]
	begin    operation[sdk.CreateMultipartUploadInput, sdk.CreateMultipartUploadOutput]
	putPart  operation[sdk.UploadPartInput, sdk.UploadPartOutput]
	complete operation[sdk.CompleteMultipartUploadInput, sdk.CompleteMultipartUploadOutput]
	abort    operation[sdk.AbortMultipartUploadInput, sdk.AbortMultipartUploadOutput]
}

type operation[In, Out any] func(context.Context, *In, ...func(*sdk.Options)) (*Out, error)

// within makes a request whose answer has no body to stream.
func (o operation[In, Out]) within(limit time.Duration, in *In) (*Out, error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	out, err := o(ctx, in)
	return out, explain(err)
}

// store is an account on a server.
type store struct {
	connect func() (*api, error)
	// pageSize is the most names in one answer to a listing, and partSize the least bytes in one part of an upload.
	pageSize int32
	partSize int64
}

func newStore(settings func() (aws.Config, error)) *store {
	return &store{pageSize: 1000, partSize: 32 << 20, connect: sync.OnceValues(func() (*api, error) {
		loaded, err := settings()
		if err != nil {
			return nil, status.Errorf(status.FailedPrecondition, "reading the AWS settings: %w", err)
		}
		c := sdk.NewFromConfig(loaded, func(o *sdk.Options) {
			o.Region = cmp.Or(o.Region, "us-east-1")
			// Other servers seldom have a host name for each bucket, and not all know the newer checksums.
			o.UsePathStyle = o.BaseEndpoint != nil
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
			o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired // a range has none
		})
		return &api{
			c.HeadObject, c.GetObject, c.ListObjectsV2, c.PutObject, c.CopyObject, c.DeleteObject,
			c.CreateMultipartUpload, c.UploadPart, c.CompleteMultipartUpload, c.AbortMultipartUpload,
		}, nil
	})}
}

// object is a place in a bucket. Its key is empty for the bucket itself.
type object struct {
	*api
	bucket, key string
}

func (s *store) locate(name string) (object, error) {
	_, bucket, path := vfs.ParseURI(name)
	if bucket == "" {
		return object{}, status.Invalidf("the name has no bucket")
	}
	client, err := s.connect()
	return object{client, bucket, strings.TrimPrefix(path, "/")}, err
}

// explain gives an error of the SDK a status code and a short message.
func explain(err error) error {
	if err == nil {
		return nil
	}
	reply, _ := errors.AsType[*smithyhttp.ResponseError](err)
	refusal, refused := errors.AsType[smithy.APIError](err)
	if !refused || reply == nil {
		if reply == nil && !errors.Is(err, context.DeadlineExceeded) && strings.Contains(err.Error(), "credentials") {
			return status.Errorf(status.Unauthenticated, "no AWS credentials (for a public bucket, set AWS_NO_SIGN_REQUEST=1): %w", err)
		}
		return status.Errorf(status.Unavailable, "%w", err)
	}
	code, message := status.Unknown, refusal.ErrorCode()
	if detail := refusal.ErrorMessage(); detail != "" && strings.ReplaceAll(detail, " ", "") != message {
		message += ": " + detail
	}
	switch number := reply.HTTPStatusCode(); {
	case number == http.StatusNotFound:
		code = status.NotFound
	case number == http.StatusForbidden, number == http.StatusUnauthorized:
		code = status.PermissionDenied
	case number == http.StatusPreconditionFailed:
		code, message = status.Aborted, "the object was replaced while it was open"
	case number == http.StatusMovedPermanently:
		code = status.FailedPrecondition
		message = fmt.Sprintf("the bucket is in another region: set AWS_REGION=%s", reply.Response.Header.Get("X-Amz-Bucket-Region"))
	case number >= http.StatusInternalServerError, number == http.StatusTooManyRequests:
		code = status.Unavailable
	}
	return vfs.Failure(code, message)
}
