import org.jetbrains.kotlin.gradle.dsl.JvmTarget

plugins {
    id("com.android.application") version "8.13.2"
    kotlin("android") version "2.2.21"
}

val checkout = rootDir.resolve("../..").normalize()
val release = checkout.resolve(
    "CMakeLists.txt",
).readText().substringAfter("project(Tovrin VERSION ").substringBefore(' ')

// The folder in build/ that holds the server: "phone" is the NDK's, and "musl" runs only on the CPU.
val server = providers.gradleProperty(
    "tovrin.server",
).getOrElse(if (checkout.resolve("build/phone/tovrin").exists()) "phone" else "musl")
val hasStandInSdk = providers.gradleProperty("tovrin.standInSdk").orNull == "true"
val gathered = layout.buildDirectory.dir("server").get().asFile

// Android lets an app run only the programs that it unpacks as libraries.
val gatherServer by tasks.registering(Sync::class) {
    val folder = checkout.resolve("build/$server")
    from(folder.resolve("tovrin")) { into("jniLibs/arm64-v8a").rename { "libtovrin_server.so" } }
    from(listOf(folder.resolve("THIRD-PARTY.txt"), checkout.resolve("LICENSE"))) { into("assets") }
    into(gathered)
    doFirst { check(folder.resolve("tovrin").exists()) { "There is no $folder/tovrin. ./dev android builds it." } }
}
tasks.preBuild { dependsOn(gatherServer) }

android {
    namespace = "org.tovrin.app"
    compileSdk = 35

    defaultConfig {
        minSdk = 28
        targetSdk = 35
        versionName = release
        versionCode = release.split('.').fold(0) { code, part -> code * 100 + part.toInt() }
        resValue("bool", "has_gpu_back_ends", (server == "phone").toString())
    }

    buildTypes.getByName("release") {
        val keystore = System.getenv("TOVRIN_KEYSTORE")
        signingConfig = if (keystore.isNullOrEmpty()) {
            signingConfigs.getByName("debug")
        } else {
            signingConfigs.create("release") {
                storeFile = checkout.resolve(keystore)
                storePassword = System.getenv("TOVRIN_KEYSTORE_PASSWORD")
                keyAlias = System.getenv("TOVRIN_KEY_ALIAS") ?: "tovrin"
                keyPassword = storePassword
            }
        }
    }

    sourceSets.getByName("main") {
        jniLibs.srcDir(gathered.resolve("jniLibs"))
        assets.srcDir(gathered.resolve("assets"))
    }
    packaging.jniLibs.useLegacyPackaging = true
    lint.checkReleaseBuilds = !hasStandInSdk
    compileOptions {
        sourceCompatibility = JavaVersion.VERSION_17
        targetCompatibility = JavaVersion.VERSION_17
    }

    testOptions.unitTests {
        isIncludeAndroidResources = true
        all {
            it.systemProperty("tovrin.checkout", checkout)
            it.environment("LC_ALL", "C.UTF-8")
            it.maxHeapSize = "2g"
            it.outputs.upToDateWhen { false }
            it.testLogging.setExceptionFormat("full")
        }
    }
}

kotlin.compilerOptions {
    jvmTarget = JvmTarget.JVM_17
    allWarningsAsErrors = hasStandInSdk // A real one marks other things as nullable.
}

dependencies {
    testImplementation(kotlin("test-junit"))
    testImplementation("com.squareup.okhttp3:mockwebserver:4.12.0")
    testImplementation("org.robolectric:robolectric:4.18.1")
}
