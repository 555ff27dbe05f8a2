// Package servingpb holds the messages and configuration files of TensorFlow Serving's protocol.
// Like package pb, it declares only the fields in use, under a proto package of Runnel's own.
package servingpb
