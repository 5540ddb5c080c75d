package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/clawguest/clawguest/hub/outbound"
	"github.com/clawguest/clawguest/internal/version"
)

const (
	// requestTimeout bounds each request but a list or a watch.
	requestTimeout = 5 * time.Second
	// pageSize bounds the pods whose JSON is in memory at once.
	pageSize = 250
)

// Client calls the API server.
type Client struct{ rest *rest.RESTClient }

// NewClient finds the cluster as kubectl does: by $KUBECONFIG, ~/.kube/config, or the pod's own service account.
func NewClient() (*Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("cannot find a cluster; run the hub in a pod that has its service-account token, or set KUBECONFIG")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w", err)
	}
	// client-go keeps the hub's own token off such a connection, but a review has a pod's token in its body.
	if server, _, err := rest.DefaultServerUrlFor(config); err == nil && outbound.IsCleartext(server) {
		return nil, errors.New("cannot use the kubeconfig: pods' tokens would go to its server unencrypted; give that an https:// address")
	}
	return newClient(config)
}

func newClient(config *rest.Config) (*Client, error) {
	core, scheme := schema.GroupVersion{Version: "v1"}, runtime.NewScheme()
	scheme.AddKnownTypeWithName(core.WithKind("Pod"), &pod{})
	scheme.AddKnownTypeWithName(core.WithKind("PodList"), &podList{})
	metav1.AddToGroupVersion(scheme, core)
	config.APIPath, config.GroupVersion = "/api", &core
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent = "clawguest-hub/" + version.Version()
	// Each kind of request has a bound of its own, so that Events cannot hold up the review of a token.
	config.QPS = -1
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	return &Client{client}, nil
}

// listWatch lists and watches the pods of a scope.
func (c *Client) listWatch(s scope) *cache.ListWatch {
	return cache.NewFilteredListWatchFromClient(c.rest, "pods", s.namespace, func(options *metav1.ListOptions) {
		options.LabelSelector = s.selector
		if !options.Watch {
			// An informer would accept an old list, which lacks the newest pods and comes in one piece.
			options.ResourceVersion, options.Limit = "", pageSize
		}
	})
}

// findPod returns the pod if it exists and matches the selector, and otherwise nil.
func (c *Client) findPod(ctx context.Context, namespace, name string, uid types.UID, selector string) (*pod, error) {
	options := &metav1.ListOptions{LabelSelector: selector, FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
	var found podList
	err := call(ctx, c.rest.Get().Namespace(namespace).Resource("pods").VersionedParams(options, metav1.ParameterCodec), &found)
	if err != nil || len(found.Items) == 0 || found.Items[0].UID != uid {
		return nil, err
	}
	return &found.Items[0], nil
}

// jobDeadline returns the time at which a Job's activeDeadlineSeconds run out, or zero if there is none that the hub can read.
func (c *Client) jobDeadline(ctx context.Context, namespace, name string) (time.Time, error) {
	var job struct {
		Spec   struct{ ActiveDeadlineSeconds *int64 }
		Status struct{ StartTime time.Time }
	}
	err := call(ctx, c.rest.Get().AbsPath("/apis/batch/v1").Namespace(namespace).Resource("jobs").Name(name), &job)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return time.Time{}, nil
	}
	if err != nil || job.Spec.ActiveDeadlineSeconds == nil || job.Status.StartTime.IsZero() {
		return time.Time{}, err
	}
	return job.Status.StartTime.Add(time.Duration(*job.Spec.ActiveDeadlineSeconds) * time.Second), nil
}

// create posts an object, and decodes the answer into result unless that is nil.
func (c *Client) create(ctx context.Context, path string, object, result any) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return call(ctx, c.rest.Post().AbsPath(path).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body), result)
}

func call(ctx context.Context, request *rest.Request, result any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer := request.Do(ctx)
	if err := answer.Error(); err != nil || result == nil {
		return err
	}
	body, _ := answer.Raw()
	return json.Unmarshal(body, result)
}
