import org.jetbrains.kotlin.gradle.dsl.JvmTarget

plugins {
    kotlin("jvm") version "2.2.21"
    `maven-publish`
}

val checkout = rootDir.resolve("../..").normalize()
group = "org.tovrin"
version = checkout.resolve("CMakeLists.txt").readText().substringAfter("project(Tovrin VERSION ").substringBefore(' ')

repositories { mavenCentral() }

dependencies {
    api("org.jetbrains.kotlinx:kotlinx-coroutines-core:1.10.2")
    implementation("org.jetbrains.kotlinx:kotlinx-serialization-json:1.9.0")
    testImplementation(kotlin("test-junit"))
}

java { targetCompatibility = JavaVersion.VERSION_1_8 }

kotlin {
    explicitApi()
    compilerOptions {
        jvmTarget = JvmTarget.JVM_1_8
        freeCompilerArgs.add("-Xjdk-release=1.8") // so that it calls nothing that Android 9 lacks
        allWarningsAsErrors = true
    }
}

publishing { publications { create<MavenPublication>("jar") { from(components["java"]) } } }

tasks.test {
    val libraries = providers.gradleProperty("tovrin.libraries").getOrElse("$checkout/build")
    systemProperty("java.library.path", libraries)
    systemProperty("tovrin.checkout", checkout)
    environment("LC_ALL", "C.UTF-8")
    jvmArgs("-Xcheck:jni")
    outputs.upToDateWhen { false }
    testLogging { setExceptionFormat("full") }
}
