pluginManagement {
    repositories { mavenCentral() }
}

rootProject.name = "tovrin"
