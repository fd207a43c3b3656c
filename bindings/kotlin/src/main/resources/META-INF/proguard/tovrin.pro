# jni.cpp finds these by name.
-keep class org.tovrin.Native { *; }
-keep interface org.tovrin.Native$* { *; }
