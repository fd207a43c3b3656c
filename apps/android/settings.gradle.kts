pluginManagement {
    repositories {
        mavenCentral()
        google()
    }
    resolutionStrategy.eachPlugin {
        if (requested.id.id ==
            "com.android.application"
        ) {
            useModule("com.android.tools.build:gradle:${requested.version}")
        }
    }
}

dependencyResolutionManagement {
    repositories {
        mavenCentral()
        google()
    }
}

rootProject.name = "tovrin-android"
include(":app")
