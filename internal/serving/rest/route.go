package rest

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/status"
)

// action is what a request asks of a model. It labels the metrics.
type action string

const (
	getStatus   action = "status"
	getMetadata action = "metadata"
	predict     action = "predict"
	classify    action = "classify"
	regress     action = "regress"
)

// route reads /v1/models/NAME[/versions/N|/labels/L][/metadata|:predict|:classify|:regress] into spec.
func route(r *http.Request, spec *servingpb.ModelSpec) (action, error) {
	path := r.URL.Path
	if strings.Contains(r.RequestURI, "%") { // an escaped slash or colon is part of a name
		path = r.URL.EscapedPath()
	}
	if _, isAPI := cutPrefixFold(path, "/v1/"); !isAPI {
		return "", status.Errorf(status.NotFound, "there is nothing at %.100q; models are at /v1/models/NAME", path)
	}
	rest, ok := cutPrefixFold(path, "/v1/models/")
	if ok {
		spec.Name, rest, ok = cutSegment(rest)
	}
	if after, found := cutPrefixFold(rest, "/versions/"); ok && found {
		var digits string
		digits, rest, _ = cutSegment(after)
		version, err := strconv.ParseUint(digits, 10, 63)
		spec.VersionChoice, ok = &servingpb.ModelSpec_Version{Version: wrapperspb.Int64(int64(version))}, err == nil
	} else if after, found := cutPrefixFold(rest, "/labels/"); ok && found {
		label := new(servingpb.ModelSpec_VersionLabel)
		label.VersionLabel, rest, ok = cutSegment(after)
		spec.VersionChoice = label
	}
	switch get, post := r.Method == http.MethodGet || r.Method == http.MethodHead, r.Method == http.MethodPost; {
	case !ok:
	case post && rest == ":predict":
		return predict, nil
	case post && rest == ":classify":
		return classify, nil
	case post && rest == ":regress":
		return regress, nil
	case get && rest == "":
		return getStatus, nil
	case get && rest == "/metadata":
		return getMetadata, nil
	}
	return "", status.Invalidf("malformed request: %.20s %.200s; GET /v1/models/NAME[/versions/N|/labels/L][/metadata], "+
		"or POST to the same with :predict, :classify or :regress", r.Method, path)
}

func cutPrefixFold(text, prefix string) (after string, found bool) {
	if len(text) < len(prefix) || !strings.EqualFold(text[:len(prefix)], prefix) {
		return text, false
	}
	return text[len(prefix):], true
}

// cutSegment unescapes a path up to its next slash or colon.
func cutSegment(path string) (segment, rest string, ok bool) {
	end := strings.IndexAny(path, "/:")
	if end < 0 {
		end = len(path)
	}
	segment, err := url.PathUnescape(path[:end])
	return segment, path[end:], err == nil && end > 0
}
