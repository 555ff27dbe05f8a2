package userop

import "context"

type deviceKey struct{}

// OnDevice returns the context of an op that was placed on a device, for a kernel that asks which.
func OnDevice(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, deviceKey{}, name)
}

// DeviceOf returns what OnDevice was given, or "".
func DeviceOf(ctx context.Context) string {
	name, _ := ctx.Value(deviceKey{}).(string)
	return name
}
