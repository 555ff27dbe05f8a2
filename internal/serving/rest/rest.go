// Package rest serves TensorFlow Serving's REST API.
package rest

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/serving/quota"
	"github.com/runnel-ml/runnel/internal/serving/tfjson"
	"github.com/runnel-ml/runnel/internal/serving/versions"
	"github.com/runnel-ml/runnel/internal/status"
)

// Handler is the REST API of a server's models. It works only in a Server.
type Handler struct {
	Models *versions.Manager
	Budget *quota.Budget
	// Timeout bounds a request's wait and its run, unless it is zero.
	Timeout time.Duration
	// CORS lets web pages of any origin call the API.
	CORS bool
	// Metrics is served at MetricsPath, unless that is empty.
	Metrics     http.Handler
	MetricsPath string
}

// exchange is the memory of one request and its answer.
type exchange struct {
	spec         servingpb.ModelSpec
	body, answer []byte
	parser       tfjson.Parser
	account      quota.Account
	whole        bool // the body was read to its end
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

func (x *exchange) finish() {
	const maxKept = 16 << 20
	x.account.Close()
	x.whole, x.spec.Name, x.spec.SignatureName, x.spec.VersionChoice = false, "", "", nil
	if x.parser.Release()+cap(x.body)+cap(x.answer) <= maxKept {
		exchanges.Put(x)
	}
}

var jsonType = []string{"application/json"}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h.MetricsPath != "" && r.URL.Path == h.MetricsPath {
		h.Metrics.ServeHTTP(w, r)
		return
	}
	header := w.Header()
	if h.CORS {
		header.Set("Access-Control-Allow-Origin", "*")
		header.Set("Access-Control-Allow-Methods", "POST, GET")
		header.Set("Access-Control-Allow-Headers", "Content-Type")
		if r.Method == http.MethodOptions {
			return
		}
	}
	start, x := time.Now(), exchanges.Get().(*exchange)
	defer x.finish()
	x.account.Budget, x.answer = h.Budget, x.answer[:0]
	act, err := route(r, &x.spec)
	if err == nil {
		err = h.answer(header, r, act, x)
	}
	if err != nil {
		x.answer = tfjson.AppendError(x.answer[:0], err)
	}
	h.Models.Record(r.Context(), x.spec.Name, string(act), "REST", start, err)
	const measuredByServer = 2048 // net/http sends a longer answer in chunks, unless it is told the length
	unread := !x.whole && mayBeLong(r)
	if header["Content-Type"] = jsonType; unread || len(x.answer) > measuredByServer {
		header.Set("Content-Length", strconv.Itoa(len(x.answer)))
	}
	if unread {
		header.Set("Connection", "close")
		x.account.Close()
		defer discardBody(w, r)
	}
	w.WriteHeader(httpCode(err))
	_, _ = w.Write(x.answer) // it fails only if the client has gone
}

func (h *Handler) answer(header http.Header, r *http.Request, act action, x *exchange) (err error) {
	defer status.Recover(&err)
	c := connOf(r)
	switch act {
	case getStatus:
		response, err := h.Models.Status(&x.spec)
		if err == nil {
			x.answer, err = tfjson.AppendStatus(x.answer, response)
		}
		return err
	case predict, classify, regress:
		if mayBeLong(r) { // a short body holds little if it stalls
			_ = c.SetReadDeadline(time.Now().Add(h.transferTime()))
		}
		// The body comes first, so that a slow client does not keep an old version loaded.
		if err := x.readBody(r); err != nil {
			return err
		}
	}
	version, err := h.Models.Acquire(&x.spec)
	if err != nil {
		return err
	}
	defer version.Release()
	c.startTimeout(h.Timeout)
	defer func() {
		if !c.stopTimeout() {
			return
		}
		if header.Set("Connection", "close"); status.CodeOf(err) == status.Canceled {
			err = status.Errorf(status.DeadlineExceeded, "the request passed its deadline of %v, which --rest_api_timeout_in_ms sets", h.Timeout)
		}
	}()
	switch x.parser.Limit, x.parser.Account = h.Budget.Each, &x.account; act {
	case getMetadata:
		x.answer, err = tfjson.AppendMetadata(x.answer, version.Spec(""), version.Signatures())
		return err
	case predict:
		return x.predict(r.Context(), version)
	}
	return x.examples(quota.With(r.Context(), &x.account), version, act)
}

// text returns the body without the byte order mark that some editors put at the start of a file.
func (x *exchange) text() []byte { return bytes.TrimPrefix(x.body, []byte("\ufeff")) }

func (x *exchange) predict(ctx context.Context, version *versions.Version) error {
	request, err := x.parser.Predict(x.text(), version)
	if err != nil {
		return err
	}
	outputs, results, err := version.PredictTensors(ctx, request.Signature, request.Feeds)
	if err == nil {
		x.answer, err = tfjson.AppendPredictions(x.answer, outputs, results, request.Rows)
	}
	return err
}

func (x *exchange) examples(ctx context.Context, version *versions.Version, act action) (err error) {
	request := &servingpb.ExamplesRequest{ModelSpec: &x.spec}
	if x.spec.SignatureName, request.Input, err = x.parser.Examples(x.text()); err != nil {
		return err
	}
	if act == classify {
		response, err := version.Classify(ctx, request)
		if err == nil {
			x.answer, err = tfjson.AppendClassifications(x.answer, response.Result)
		}
		return err
	}
	response, err := version.Regress(ctx, request)
	if err == nil {
		x.answer = tfjson.AppendRegressions(x.answer, response.Result)
	}
	return err
}

// statusClientClosed is the code that servers log when the client has gone.
const statusClientClosed = 499

var httpCodes = map[status.Code]int{
	status.Canceled:           statusClientClosed,
	status.InvalidArgument:    http.StatusBadRequest,
	status.FailedPrecondition: http.StatusBadRequest,
	status.OutOfRange:         http.StatusBadRequest,
	status.Unauthenticated:    http.StatusUnauthorized,
	status.PermissionDenied:   http.StatusForbidden,
	status.NotFound:           http.StatusNotFound,
	status.AlreadyExists:      http.StatusConflict,
	status.Aborted:            http.StatusConflict,
	status.ResourceExhausted:  http.StatusTooManyRequests,
	status.Unimplemented:      http.StatusNotImplemented,
	status.Unavailable:        http.StatusServiceUnavailable,
	status.DeadlineExceeded:   http.StatusGatewayTimeout,
}

func httpCode(err error) int {
	switch {
	case err == nil:
		return http.StatusOK
	case errors.Is(err, quota.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errEncoding):
		return http.StatusUnsupportedMediaType
	case errors.Is(err, errSlowBody):
		return http.StatusRequestTimeout
	}
	if code, known := httpCodes[status.CodeOf(err)]; known {
		return code
	}
	return http.StatusInternalServerError
}
