package s3

import (
	"errors"
	"io/fs"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// maxCopy is the largest object that a server copies in one request.
const maxCopy = 5 << 30

// prefix starts the keys in a folder. A folder exists while some key starts so;
// an empty one is kept by a marker, whose key is the prefix itself.
func (o object) prefix() string {
	if o.key == "" {
		return ""
	}
	return o.key + "/"
}

// header describes the object, if it is a file.
func (o object) header() (*sdk.HeadObjectOutput, error) {
	if o.key == "" {
		return nil, fs.ErrNotExist
	}
	head, err := o.head.within(requestTimeout, &sdk.HeadObjectInput{Bucket: &o.bucket, Key: &o.key})
	// A server that has real folders may answer for one.
	if err == nil && aws.ToInt64(head.ContentLength) == 0 && strings.HasSuffix(aws.ToString(head.ContentType), "directory") {
		return nil, fs.ErrNotExist
	}
	return head, err
}

// entries returns the names in a folder: all of them, or without all, those of the first page that has any.
func (o object) entries(pageSize int32, all bool) (names []string, err error) {
	prefix, exists := o.prefix(), o.key == ""
	request := &sdk.ListObjectsV2Input{Bucket: &o.bucket, Prefix: &prefix, Delimiter: aws.String("/"), MaxKeys: &pageSize}
	add := func(key *string) {
		exists = true
		if name := strings.TrimSuffix(strings.TrimPrefix(aws.ToString(key), prefix), "/"); name != "" {
			names = append(names, name)
		}
	}
	for {
		page, err := o.list.within(requestTimeout, request)
		if err != nil {
			return nil, err
		}
		for _, file := range page.Contents {
			add(file.Key)
		}
		for _, folder := range page.CommonPrefixes {
			add(folder.Prefix)
		}
		if !aws.ToBool(page.IsTruncated) || !all && len(names) > 0 {
			break
		}
		if next := aws.ToString(page.NextContinuationToken); next == "" || next == aws.ToString(request.ContinuationToken) {
			return nil, status.Errorf(status.DataLoss, "the server cut a listing short, and gave no way to go on")
		}
		request.ContinuationToken = page.NextContinuationToken
	}
	if !exists {
		return nil, fs.ErrNotExist
	}
	return names, nil
}

// inspect returns the header of a file, or else whether a folder has anything in it.
func (o object) inspect() (file *sdk.HeadObjectOutput, occupied bool, err error) {
	if file, err = o.header(); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return file, false, err
	}
	// A policy that grants only a prefix forbids the folder's own name, but lets it be listed.
	names, err := o.entries(2, false)
	return nil, len(names) > 0, err
}

func (s *store) Stat(name string) (fs.FileInfo, error) {
	o, err := s.locate(name)
	if err != nil {
		return nil, err
	}
	switch file, _, err := o.inspect(); {
	case err != nil:
		return nil, err
	case file == nil:
		return vfs.Describe(name, 0, time.Time{}, true), nil
	default:
		return vfs.Describe(name, aws.ToInt64(file.ContentLength), aws.ToTime(file.LastModified), false), nil
	}
}

func (s *store) List(dir string) ([]string, error) {
	o, err := s.locate(dir)
	if err != nil {
		return nil, err
	}
	return o.entries(s.pageSize, true)
}

func (s *store) Mkdir(dir string) error {
	o, err := s.locate(dir)
	if err != nil {
		return err
	}
	if _, _, err = o.inspect(); err == nil {
		return fs.ErrExist
	} else if !errors.Is(err, fs.ErrNotExist) || o.key == "" { // making buckets is the owner's business
		return err
	}
	_, err = o.put.within(requestTimeout, &sdk.PutObjectInput{Bucket: &o.bucket, Key: aws.String(o.prefix())})
	return err
}

func (s *store) Remove(name string) error {
	o, err := s.locate(name)
	if err != nil {
		return err
	}
	switch file, occupied, err := o.inspect(); {
	case err != nil:
		return err
	case occupied:
		return vfs.ErrNotEmpty
	case o.key == "":
		return vfs.Failure(status.FailedPrecondition, "it is a bucket")
	case file == nil:
		o.key = o.prefix()
	}
	_, err = o.delete.within(requestTimeout, &sdk.DeleteObjectInput{Bucket: &o.bucket, Key: &o.key})
	return err
}

// Copy has the server do the work. The target changes all at once, and so a rename is as safe as a local one.
func (s *store) Copy(from, to string) error {
	source, err := s.locate(from)
	if err != nil {
		return err
	}
	target, err := s.locate(to)
	if err != nil {
		return err
	}
	if file, err := source.header(); err != nil {
		return err
	} else if aws.ToInt64(file.ContentLength) > maxCopy {
		return errors.ErrUnsupported
	}
	escaped := strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(source.bucket + "/" + source.key))
	_, err = target.copy.within(uploadTimeout, &sdk.CopyObjectInput{Bucket: &target.bucket, Key: &target.key, CopySource: &escaped})
	return err
}
